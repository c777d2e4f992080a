#pragma once

#include <sys/types.h>

#include <cstdint>
#include <ctime>
#include <optional>

namespace unspool {

constexpr uint64_t millisecond = 1'000'000;
constexpr uint64_t second = 1'000'000'000;

// How far a process's CLOCK_MONOTONIC is ahead of the host's, through its time namespace. Nothing if it has gone.
std::optional<int64_t> monotonic_offset_ns(pid_t pid);
int64_t own_monotonic_offset_ns();

inline uint64_t to_ns(const timespec& time) { return time.tv_sec * second + time.tv_nsec; }

// A clock as this process sees it.
inline uint64_t now_ns(clockid_t clock) {
  timespec time = {};
  clock_gettime(clock, &time);
  return to_ns(time);
}

// The host's CLOCK_MONOTONIC, whatever our time namespace. perf events and BPF programs give their times by it.
inline uint64_t now_ns() { return now_ns(CLOCK_MONOTONIC) - own_monotonic_offset_ns(); }

}  // namespace unspool
