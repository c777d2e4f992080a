#include "capture/event_queue.h"

#include <algorithm>
#include <utility>

namespace unspool::capture {

void EventQueue::push(std::vector<Event>& events, uint64_t complete_until) {
  {
    const std::lock_guard lock(mutex_);
    Lost dropped;
    uint64_t dropped_ns = 0;
    for (Event& event : events) {
      // A full ring takes nothing until it is drained.
      if (std::holds_alternative<Lost>(event.what) && event.time_ns == 0) event.time_ns = complete_until;
      if (const Sampled* sample = std::get_if<Sampled>(&event.what)) {
        if (waiting_bytes_ >= byte_limit_) {
          dropped.count += sample->count;
          dropped_ns = std::max(dropped_ns, event.time_ns);
          continue;
        }
        waiting_bytes_ += sizeof event + sample->stack_bytes();
      }
      waiting_.events.push_back(std::move(event));
    }
    if (dropped.count > 0) waiting_.events.push_back({.time_ns = dropped_ns, .what = dropped});
    waiting_.complete_until = complete_until;
  }
  pushed_.notify_one();
  events.clear();
}

void EventQueue::close() {
  {
    const std::lock_guard lock(mutex_);
    waiting_.complete_until = UINT64_MAX;
    waiting_.last = true;
  }
  pushed_.notify_one();
}

EventQueue::Batch EventQueue::take() {
  std::unique_lock lock(mutex_);
  pushed_.wait(lock, [this] { return waiting_.complete_until != 0; });
  waiting_bytes_ = 0;
  return std::exchange(waiting_, {});
}

}  // namespace unspool::capture
