#pragma once

#include <cstdint>
#include <span>

#include "target/memory.h"

namespace unspool::target {

// The walker's StackMemory, over any Memory. Reads inside the window make no virtual call.
class StackReader {
 public:
  // `buffer` takes the windows of memory that has to be copied.
  StackReader(Memory& memory, const Region& first_window, std::span<uint8_t> buffer)
      : memory_(memory), window_(first_window), buffer_(buffer) {}

  Region window() const { return window_; }

  bool read(uint64_t address, uint64_t& word) { return window_.read(address, word) || (move_window(address) && window_.read(address, word)); }

 private:
  [[gnu::noinline]] bool move_window(uint64_t address) {
    const Region found = memory_.view(address, buffer_);
    if (!found.empty()) window_ = found;
    return !found.empty();
  }

  Memory& memory_;
  Region window_;
  std::span<uint8_t> buffer_;
};

}  // namespace unspool::target
