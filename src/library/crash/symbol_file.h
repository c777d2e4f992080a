#pragma once

#include <elf.h>
#include <unspool/unspool.h>

#include <cstdint>

#include "unwind/bytes/region.h"

namespace unspool::library {

// An ELF file whose symbols are searched. It is read and not mapped, because a file that is cut short would fault.
class SymbolFile {
 public:
  using Buffer = Elf64_Sym[512];

  SymbolFile(const char* path, Buffer& buffer);
  // For the vDSO, which is mapped whole.
  SymbolFile(uint64_t header, Buffer& buffer) : memory_(header), buffer_(buffer) {}
  SymbolFile(const SymbolFile&) = delete;
  SymbolFile& operator=(const SymbolFile&) = delete;
  ~SymbolFile();

  uint64_t inode() const { return inode_; }
  bool has_build_id(const Region& id);

  // Sets the name and the offset in it, if a function holds the link-time address `symbol.offset`.
  bool find_name(unspool_symbol& symbol);

 private:
  bool read(uint64_t offset, void* bytes, uint64_t size) const;
  bool read_header(Elf64_Ehdr& header) const;
  bool find_function(const Elf64_Shdr& table, uint64_t address, Elf64_Sym& best);
  bool read_name(const Elf64_Shdr& strings, uint64_t offset, unspool_symbol& symbol) const;

  int64_t file_ = -1;
  uint64_t inode_ = 0;
  uint64_t memory_ = 0;
  Buffer& buffer_;
};

}  // namespace unspool::library
