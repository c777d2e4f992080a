#pragma once

// What the calls of a trace add up to. All of these need a profile that has one.

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "profile/profile.h"
#include "profile/query/frame_names.h"

namespace unspool::profile {

struct Percentiles {
  uint64_t p50_ns = 0;
  uint64_t p90_ns = 0;
  uint64_t p99_ns = 0;
};

// For each function. They are exact if every call has its sample, and otherwise within about 3%.
std::vector<Percentiles> find_percentiles(const Profile& profile);

struct HistogramBar {
  uint64_t from_ns = 0;
  uint64_t below_ns = 0;
  uint64_t calls = 0;
};

// From the quickest call to the slowest, with a number of bars to each doubling that divides 16.
std::vector<HistogramBar> make_histogram(const TracedFunction& function, unsigned bars_a_doubling);

struct Caller {
  std::string name;
  uint32_t function = 0;
  uint64_t calls = 0;
  uint64_t total_ns = 0;
};

// Tells which calls count towards a total, so that recursion adds each moment once. It takes the calls of a profile in
// reverse: they are listed as they ended, so each then comes before those that it encloses.
class OutermostCalls {
 public:
  // The call's duration, or 0 if a call of the same `group`, such as its function, encloses it.
  uint64_t time_of(const Profile& profile, const Call& call, uint64_t group);

 private:
  std::map<std::pair<ThreadId, uint64_t>, uint64_t> earliest_start_ns_;
};

// The direct callers of the calls that have samples, by falling number of calls.
std::vector<Caller> find_callers(const Profile& profile, FrameNames& names);

std::vector<Call> find_slowest_calls(const Profile& profile, size_t count);

// Innermost first.
std::vector<std::string> names_of_stack(const Profile& profile, StackId stack, FrameNames& names);

}  // namespace unspool::profile
