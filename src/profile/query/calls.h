#pragma once

// What the calls of a trace add up to.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "profile/profile.h"
#include "profile/query/frame_names.h"

namespace unspool::profile {

// A sample that is a traced call, with its labels read.
struct Call {
  const Sample* sample = nullptr;
  uint32_t function = 0;                // among the trace's
  std::optional<uint64_t> duration_ns;  // nothing if it did not return
  std::optional<uint64_t> off_cpu_ns;   // nothing if that is not known
};

// In the order of their ends.
std::vector<Call> find_calls(const Profile& profile);

// Makes the totals of the trace's functions those of the samples that the profile has now.
void recount_calls(Profile& profile);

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

// The direct callers of the calls that have samples, by falling number of calls.
std::vector<Caller> find_callers(const Profile& profile, FrameNames& names);

std::vector<Call> find_slowest_calls(const Profile& profile, size_t count);

// Innermost first.
std::vector<std::string> names_of_stack(const Profile& profile, StackId stack, FrameNames& names);

}  // namespace unspool::profile
