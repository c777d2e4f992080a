#pragma once

#include <sys/types.h>

#include <cstdint>
#include <span>

#include "target/live_memory.h"
#include "target/snapshot.h"

namespace unspool::target {

// The walker's view of a snapshot's stack. If it is given a thread, what the snapshot lacks is read from that.
class CopiedStack {
 public:
  explicit CopiedStack(const Snapshot& snapshot) : snapshot_(snapshot), window_(snapshot.stack) {}
  CopiedStack(const Snapshot& snapshot, pid_t live_thread, std::span<uint8_t> buffer)
      : snapshot_(snapshot), window_(snapshot.stack), live_thread_(live_thread), buffer_(buffer) {}

  Region window() const { return window_; }

  bool read(uint64_t address, uint64_t& word) {
    return window_.read(address, word) || (move_window(address) && window_.read(address, word));
  }

 private:
  [[gnu::noinline]] bool move_window(uint64_t address) {
    const Region* part = snapshot_.part_holding(address);
    if (part == nullptr && live_thread_ == 0) return false;
    window_ = part != nullptr ? *part : Region{buffer_.data(), read_memory(live_thread_, address, buffer_), address};
    return true;
  }

  const Snapshot& snapshot_;
  Region window_;
  pid_t live_thread_ = 0;
  std::span<uint8_t> buffer_;
};

}  // namespace unspool::target
