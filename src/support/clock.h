#pragma once

#include <cstdint>
#include <ctime>

namespace unspool {

constexpr uint64_t millisecond = 1'000'000;
constexpr uint64_t second = 1'000'000'000;

inline uint64_t now_ns(clockid_t clock = CLOCK_MONOTONIC) {
  timespec time = {};
  clock_gettime(clock, &time);
  return time.tv_sec * second + time.tv_nsec;
}

}  // namespace unspool
