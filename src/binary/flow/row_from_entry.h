#pragma once

#include <cstdint>
#include <vector>

#include "binary/flow/function_table.h"
#include "unwind/elf/image.h"
#include "unwind/tables/row.h"

namespace unspool::flow {

// Rows for code that has no table and never returns, so that following it to a return cannot work. They come from
// following it from its function's entry instead.
class RowsFromEntry {
 public:
  // `code` is a stretch without tables. Functions are taken to start at `known_starts`, and wherever the stretch calls
  // or takes the address of.
  RowsFromEntry(const ElfImage& image, uint16_t machine, AddressRange code, std::vector<uint64_t> known_starts);

  const AddressRange& code() const { return code_; }

  // For the instruction that holds `address`.
  bool find_row(uint64_t address, Row& row) const;

 private:
  const ElfImage& image_;
  uint16_t machine_;
  AddressRange code_;
  std::vector<uint64_t> starts_;  // sorted, from code_.start to code_.end
};

}  // namespace unspool::flow
