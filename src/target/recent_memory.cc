#include "target/recent_memory.h"

#include "support/clock.h"
#include "target/live_memory.h"

namespace unspool::target {

// Its users date what they read by the clock, so a block must not outlast its batch.
void RecentMemory::set_sample(pid_t thread, uint64_t time_ns) {
  constexpr uint64_t longest_use = 10 * millisecond;
  thread_ = thread;
  if (blocks_.empty() || (oldest_read_ns_ > time_ns && now_ns() - oldest_read_ns_ < longest_use)) return;
  blocks_.clear();
}

Region RecentMemory::view(uint64_t address, std::span<uint8_t> buffer) {
  constexpr size_t most_blocks = 8192;
  const uint64_t start = address / block_size * block_size;
  auto block = blocks_.find(start);
  if (buffer.size() > start + block_size - address || (block == blocks_.end() && blocks_.size() == most_blocks))
    return {buffer.data(), read_memory(thread_, address, buffer), address};
  if (block == blocks_.end()) {
    if (blocks_.empty()) oldest_read_ns_ = now_ns();
    std::array<uint8_t, block_size> bytes;
    if (read_memory(thread_, start, bytes) != block_size) return {};
    block = blocks_.emplace(start, bytes).first;
  }
  return {block->second.data(), block_size, start};
}

}  // namespace unspool::target
