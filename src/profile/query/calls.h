#pragma once

// What the calls of a trace add up to.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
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
  uint64_t preempted_ns = 0;            // of that
  uint64_t goroutine = 0;
};

// In the order of their ends.
std::vector<Call> find_calls(const Profile& profile);

// Those of one function that returned, without those that another of them encloses.
std::vector<Call> find_outermost_calls(const Profile& profile, uint32_t function);

struct CallValue {
  std::string_view name;
  int64_t value = 0;
};

// The arguments that it has kept, and then its return value.
std::vector<CallValue> find_values(const Profile& profile, const Call& call);

// Whose calls nest: a thread, or a goroutine of a process.
using TaskId = std::pair<uint32_t, uint64_t>;
TaskId task_of(const Thread& thread, uint64_t goroutine);

// Before the samples of all but the `shown` event are dropped. The report on a trace's calls keeps what was sampled
// within them. That on any other of its events is of plain samples, and no trace.
void prepare_trace(Profile& profile, EventId shown);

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
