#pragma once

#include <unspool/unspool.h>

#include <cstdint>

#include "library/crash/symbol_file.h"
#include "unwind/elf/image.h"

namespace unspool::library {

// Describes addresses of this process. It keeps the last module's path, so one serves only one stack.
class Symbolizer {
 public:
  // False if the address is in no module. Every call must get the same `symbol`, unchanged.
  bool describe(uint64_t address, unspool_symbol& symbol);

 private:
  void describe_module(const ElfImage& image, unspool_symbol& symbol);
  bool name_from_file(const char* path, const Region& build_id, unspool_symbol& symbol);

  uint64_t module_start_ = 0;
  uint64_t inode_ = 0;
  uint64_t last_address_ = 0;
  SymbolFile::Buffer buffer_;
};

}  // namespace unspool::library
