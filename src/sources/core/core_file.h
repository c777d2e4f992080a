#pragma once

// What the headers and notes of an ELF core say. Nothing in them is trusted.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sources/core/core_bytes.h"

namespace unspool::sources::core {

// A range of the process's memory.
struct Segment {
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t offset = 0;  // in the core
  uint64_t dumped = 0;  // how much of its start was to be written; a truncated core has less
  uint32_t flags = 0;   // PF_R, PF_W and PF_X
};

struct MappedFile {
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t offset = 0;  // in the file
  std::string path;     // as the kernel gives it, with any " (deleted)"
};

struct DumpedThread {
  uint32_t tid = 0;
  std::array<uint64_t, 34> words = {};  // the kernel's user_regs_struct
  uint64_t vector_length = 0;           // in words; 0 if it is not known
  uint64_t thread_pointer = 0;          // 0 if it is not known
};

struct CoreFile {
  uint16_t machine = 0;
  uint32_t pid = 0;
  std::string name;
  std::string command;  // its first 80 bytes
  int signal = 0;       // that the first thread got; 0 if a debugger merely stopped the process
  std::optional<int> signal_code;
  std::optional<uint64_t> fault_address;
  uint64_t vdso = 0;
  uint64_t whole_size = 0;  // that the file has unless it is truncated
  bool is_from_debugger = false;
  bool has_all_notes = true;
  std::vector<DumpedThread> threads;  // never empty
  std::vector<Segment> segments;      // sorted and disjoint
  std::vector<MappedFile> files;      // the same
};

// Throws Failure.
CoreFile parse_core(const CoreBytes& bytes);

}  // namespace unspool::sources::core
