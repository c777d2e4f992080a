#pragma once

#include <atomic>
#include <cstdint>

namespace unspool::flow {

// How many bytes an analysis may read. Functions can share code and tables, so that without this the work could grow
// with the square of their size. Threads may share one.
class WorkBudget {
 public:
  explicit WorkBudget(uint64_t input_size) : limit_(allowance + max_readings * input_size) {}

  void spend(uint64_t bytes) {
    if (spent_.fetch_add(bytes, std::memory_order_relaxed) + bytes > limit_) is_spent_ = true;
  }

  bool is_spent() const { return is_spent_.load(std::memory_order_relaxed); }

 private:
  static constexpr uint64_t allowance = 16 << 20;
  static constexpr uint64_t max_readings = 32;

  const uint64_t limit_;
  std::atomic<bool> is_spent_ = false;
  alignas(64) std::atomic<uint64_t> spent_ = 0;  // apart from the flag, which is read at every instruction
};

}  // namespace unspool::flow
