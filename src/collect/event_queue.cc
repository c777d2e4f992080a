#include "collect/event_queue.h"

#include <algorithm>
#include <utility>

#include "support/clock.h"

namespace unspool::collect {

// Returns whether it is kept. A live sample has at most one weight of its own.
bool EventQueue::thin(sources::Sampled& sample) {
  sources::Weight tick;
  sources::Weight& own = sample.weights.empty() ? tick : sample.weights[0];
  auto& [thinner, weight] = thinning_[own.event];
  weight += own.weight;
  const uint64_t count = thinner.pass(sample.count, sources::Thinner::stride_for(waiting_bytes_, byte_limit_));
  if (count == 0) return false;
  sample.is_thinned |= count != std::exchange(sample.count, count);
  own.weight = std::exchange(weight, 0);
  return true;
}

void EventQueue::push(std::vector<sources::Event>& events, uint64_t complete_until) {
  {
    const std::lock_guard lock(mutex_);
    if (waiting_.events.empty()) waiting_.events.reserve(events.size() + 1);
    sources::Lost dropped;
    uint64_t dropped_ns = 0;
    for (sources::Event& event : events) {
      // A full ring takes nothing until it is drained.
      if (std::holds_alternative<sources::Lost>(event.what) && event.time_ns == 0) event.time_ns = complete_until;
      if (sources::Sampled* sample = std::get_if<sources::Sampled>(&event.what)) {
        if (!sample->probe && !sample->leaves_cpu && !sample->fault && !thin(*sample)) continue;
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
    if (std::exchange(waiting_.complete_until, complete_until) == 0) waiting_since_ns_ = complete_until;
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

bool EventQueue::await_room(uint64_t bytes) {
  std::unique_lock lock(mutex_);
  return taken_.wait_for(lock, std::chrono::milliseconds(100), [&] { return waiting_bytes_ < bytes; });
}

EventQueue::Batch EventQueue::take() {
  std::unique_lock lock(mutex_);
  is_awaited_ = true;
  pushed_.wait(lock, [this] { return waiting_.complete_until != 0; });
  is_awaited_ = false;
  waiting_bytes_ = 0;
  taken_.notify_one();
  return std::exchange(waiting_, {});
}

EventQueue::Pace EventQueue::pace(uint64_t now) {
  const std::lock_guard lock(mutex_);
  if (waiting_.complete_until == 0) return is_awaited_ ? Pace::idle : Pace::working;
  const bool is_behind = waiting_bytes_ > byte_limit_ / 4 || now > waiting_since_ns_ + 200 * millisecond;
  return is_behind ? Pace::behind : Pace::working;
}

}  // namespace unspool::collect
