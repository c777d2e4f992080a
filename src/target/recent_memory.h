#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <span>
#include <unordered_map>

#include "target/memory.h"

namespace unspool::target {

// A running process's memory, as it was at some time after a sample. Samples are unwound in batches, so a block that
// was read for one serves the rest.
class RecentMemory final : public Memory {
 public:
  void set_sample(pid_t thread, uint64_t time_ns);

  Region view(uint64_t address, std::span<uint8_t> buffer) override;

 private:
  static constexpr uint64_t block_size = 512;

  pid_t thread_ = 0;
  uint64_t oldest_read_ns_ = 0;
  std::unordered_map<uint64_t, std::array<uint8_t, block_size>> blocks_;  // by address
};

}  // namespace unspool::target
