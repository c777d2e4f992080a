#pragma once

#include <atomic>
#include <cstdint>

#include "library/loader.h"
#include "unwind/elf/image.h"
#include "unwind/tables/frame_table.h"

namespace unspool::library {

// A loaded image and its tables. It points into itself, so it stays where it is.
struct Module {
  ElfImage image;
  FrameTable eh_frame;
  LoadedRange code;  // from its first executable byte to its last
  uint64_t program_entry = 0;

  // Sets `code` and `program_entry` from the image.
  void measure();

  // Sets `eh_frame` from the image.
  void find_tables();
};

// The modules that are never unloaded, each examined once. Entries are only ever added. Two threads may add the same
// one, which costs an entry and nothing else.
class PermanentModules {
 public:
  const Module* find(uint64_t address) const;

  // Keeps a copy, and finds that copy's tables. Null if there is no room.
  const Module* add(const Module& measured);

 private:
  static constexpr unsigned capacity = 512;
  static constexpr unsigned index_capacity = 32768;

  void build_index(FrameTable& table);

  std::atomic<unsigned> count_ = 0;
  std::atomic<uint32_t> index_in_use_ = 0;  // by a thread that is appending to it; a word, as in workspace.cc
  unsigned index_size_ = 0;
  std::atomic<bool> ready_[capacity] = {};
  Module modules_[capacity];
  IndexEntry index_[index_capacity] = {};  // for modules without .eh_frame_hdr, such as static programs
};

}  // namespace unspool::library
