#pragma once

// What a running process has told debuggers and its own unwinder about the code that it has generated.

#include <cstdint>
#include <string>
#include <vector>

#include "binary/binary.h"
#include "target/memory.h"

namespace unspool::target::jit {

// Past these, a process's further entries are not read.
constexpr size_t most_registrations = 1 << 17;
constexpr uint64_t most_registered_bytes = 64 << 20;

struct RegisteredName {
  uint64_t start = 0;
  uint64_t size = 0;
  std::string symbol;
};

struct Registration {
  uint64_t eh_frame_address = 0;
  std::vector<uint8_t> eh_frame;
  std::vector<RegisteredName> names;
};

// Where a binary's lists of registrations may start, at link time.
struct Registries {
  uint64_t gdb_descriptor = 0;
  std::vector<uint64_t> libgcc_roots;

  static Registries of(const binary::Binary& binary);
};

// The process may change a list meanwhile, so every entry is checked, and one may be missed.
class RegistryReader {
 public:
  explicit RegistryReader(Memory& memory) : memory_(memory) {}

  // gdb's JIT interface: a list of ELF files in memory.
  void read_gdb_list(uint64_t descriptor);

  // What __register_frame has been given: a list before GCC 13, and a B-tree since. `root` may be any word.
  void read_libgcc_root(uint64_t root);

  std::vector<Registration> take() { return std::move(found_); }

 private:
  bool spend(uint64_t bytes);
  std::vector<uint8_t> read_bytes(uint64_t address, uint64_t size);
  void read_elf_file(const Region& file);
  uint64_t read_libgcc_object(uint64_t address);
  void read_libgcc_node(uint64_t address, int depth);

  Memory& memory_;
  size_t entries_left_ = most_registrations;
  uint64_t bytes_left_ = most_registered_bytes;
  std::vector<Registration> found_;
};

}  // namespace unspool::target::jit
