#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "sources/event.h"
#include "sources/live/thinner.h"

namespace unspool::collect {

// Carries events from the thread that drains the kernel's buffers to the one that unwinds. The first never waits for
// the second: when too many stack bytes are waiting, new ticks are thinned, and at the limit samples of any kind are
// dropped and counted as lost. Other events are small, and always kept.
class EventQueue {
 public:
  struct Batch {
    std::vector<sources::Event> events;
    uint64_t complete_until = 0;  // no event from before this time is still to come
    bool last = false;
  };

  explicit EventQueue(uint64_t byte_limit) : byte_limit_(byte_limit) {}

  // Empties `events`, which came from a drain that began at `complete_until`. A loss without a time gets that one.
  void push(std::vector<sources::Event>& events, uint64_t complete_until);
  void close();

  // Waits briefly until less than `bytes` are waiting, and says whether that is so.
  bool await_room(uint64_t bytes);

  // Waits for a push, and takes everything.
  Batch take();

  enum class Pace : uint8_t { idle, working, behind };

  // Of the thread that takes.
  Pace pace(uint64_t now);

 private:
  struct Thinning {
    sources::Thinner thinner;
    uint64_t weight = 0;  // of the samples that were left out since the last one was kept
  };

  bool thin(sources::Sampled& sample);

  const uint64_t byte_limit_;
  std::mutex mutex_;
  std::condition_variable pushed_;
  std::condition_variable taken_;
  Batch waiting_;
  uint64_t waiting_bytes_ = 0;
  uint64_t waiting_since_ns_ = 0;
  bool is_awaited_ = false;
  std::unordered_map<profile::EventId, Thinning> thinning_;
};

}  // namespace unspool::collect
