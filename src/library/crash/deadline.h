#pragma once

#include <atomic>
#include <cstdint>
#include <ctime>

#include "library/system.h"

namespace unspool::library {

// musl-gcc does not see the headers of the kernel.
constexpr uint64_t futex_wait_private = 128;
constexpr uint64_t futex_wake_private = 129;

class Deadline {
 public:
  explicit Deadline(int64_t milliseconds) : end_(now() + milliseconds * 1'000'000) {}

  // False once it has passed.
  bool time_left(timespec& left) const {
    const int64_t nanoseconds = end_ - now();
    left = {nanoseconds / second, nanoseconds % second};
    return nanoseconds > 0;
  }

  // Sleeps while `word` is `value`, and may wake early. False if the deadline had passed already.
  bool wait(const std::atomic<uint32_t>& word, uint32_t value) const {
    timespec left;
    if (!time_left(left)) return false;
    system_call(SYS_futex, address_of(&word), futex_wait_private, value, address_of(&left));
    return true;
  }

 private:
  static constexpr int64_t second = 1'000'000'000;

  static int64_t now() {
    timespec time = {};
    system_call(SYS_clock_gettime, CLOCK_MONOTONIC, address_of(&time));
    return time.tv_sec * second + time.tv_nsec;
  }

  int64_t end_;
};

inline void wake_waiters(const std::atomic<uint32_t>& word) {
  system_call(SYS_futex, address_of(&word), futex_wake_private, INT32_MAX);
}

}  // namespace unspool::library
