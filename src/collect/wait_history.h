#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <optional>

namespace unspool::collect {

// The last times that one thread was off the CPU.
class WaitHistory {
 public:
  struct Sum {
    uint64_t all_ns = 0;
    uint64_t preempted_ns = 0;
  };

  // In order of time.
  void add(uint64_t start_ns, uint64_t end_ns, bool is_preempted) {
    constexpr size_t remembered = 1 << 14;
    waits_.push_back({start_ns, end_ns, until(start_ns).value_or(Sum()), is_preempted});
    if (waits_.size() > remembered) waits_.pop_front();
  }

  void drop_since(uint64_t time_ns) {
    while (!waits_.empty() && waits_.back().start_ns >= time_ns) waits_.pop_back();
  }

  // Nothing if that is longer ago than is remembered.
  std::optional<Sum> between(uint64_t start_ns, uint64_t end_ns) const {
    const std::optional<Sum> before = until(start_ns);
    const std::optional<Sum> after = until(end_ns);
    if (!before || !after) return std::nullopt;
    return Sum{after->all_ns - before->all_ns, after->preempted_ns - before->preempted_ns};
  }

 private:
  struct Wait {
    uint64_t start_ns = 0;
    uint64_t end_ns = 0;
    Sum earlier;
    bool is_preempted = false;
  };

  std::optional<Sum> until(uint64_t time_ns) const {
    const auto after = std::ranges::upper_bound(waits_, time_ns, {}, &Wait::start_ns);
    if (after == waits_.begin())
      return waits_.empty() || after->earlier.all_ns == 0 ? std::optional(Sum()) : std::nullopt;
    const Wait& last = after[-1];
    const uint64_t part_ns = std::min(time_ns, last.end_ns) - last.start_ns;
    return Sum{last.earlier.all_ns + part_ns, last.earlier.preempted_ns + (last.is_preempted ? part_ns : 0)};
  }

  std::deque<Wait> waits_;
};

}  // namespace unspool::collect
