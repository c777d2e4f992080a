#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <optional>

namespace unspool {

// Hands out the numbers below a count, each once, to whichever thread asks.
class Tasks {
 public:
  explicit Tasks(size_t count) : count_(count) {}

  std::optional<size_t> take() {
    const size_t task = next_++;
    return task < count_ ? std::optional(task) : std::nullopt;
  }

 private:
  const size_t count_;
  std::atomic<size_t> next_ = 0;
};

// Calls `work` once on each core that we may use, but no more often than there are tasks. Rethrows what it throws.
void run_in_parallel(size_t task_count, const std::function<void(Tasks&)>& work);

}  // namespace unspool
