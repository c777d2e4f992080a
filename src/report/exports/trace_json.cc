#include <fmt/format.h>

#include "profile/query/calls.h"
#include "report/exports/json.h"

namespace unspool::report {
namespace {

constexpr size_t most_callers = 1000;
constexpr size_t most_slowest = 20;
constexpr unsigned bars_a_doubling = 4;

template <class Items, class Write>
std::string json_list(const Items& items, std::string_view separator, Write write) {
  std::vector<std::string> parts;
  parts.reserve(items.size());
  for (const auto& item : items) parts.push_back(write(item));
  return fmt::format("[{}]", fmt::join(parts, separator));
}

std::string json_function(const profile::TracedFunction& function, const profile::Percentiles& percentiles) {
  const auto time = [&](uint64_t nanoseconds) { return function.returned > 0 ? std::to_string(nanoseconds) : "null"; };
  const std::string histogram =
      json_list(profile::make_histogram(function, bars_a_doubling), ", ", [](const profile::HistogramBar& bar) {
        return fmt::format("[{}, {}, {}]", bar.from_ns, bar.below_ns, bar.calls);
      });
  return fmt::format(R"({{"name": {}, "calls": {}, "returned": {}, "left_by_tail_call": {}, "total_ns": {}, )"
                     R"("p50_ns": {}, "p90_ns": {}, "p99_ns": {}, "max_ns": {}, "histogram": {}}})",
                     json_string(function.name), function.calls, function.returned, function.left_by_tail_call,
                     function.total_ns, time(percentiles.p50_ns), time(percentiles.p90_ns), time(percentiles.p99_ns),
                     time(function.longest_ns), histogram);
}

std::string json_call(const profile::Profile& profile, const profile::Call& call, profile::FrameNames& names) {
  const profile::Sample& sample = profile.samples[call.sample];
  const profile::Thread& thread = profile.threads[sample.thread];
  return fmt::format(R"({{"function": {}, "duration_ns": {}, "off_cpu_ns": {}, "time_ns": {}, "pid": {}, "tid": {}, )"
                     R"("thread": {}, "complete": {}, "stack": {}}})",
                     json_string(profile.run.trace.value().functions[call.function].name), call.duration_ns.value_or(0),
                     call.off_cpu_ns ? std::to_string(*call.off_cpu_ns) : "null", sample.time_ns, thread.pid,
                     thread.tid, json_string(thread.name), sample.ending == Ending::complete,
                     json_list(profile::names_of_stack(profile, sample.stack, names), ", ", json_string));
}

}  // namespace

std::string json_trace(const profile::Profile& profile) {
  constexpr std::string_view next_line = ",\n      ";
  const profile::Trace& trace = profile.run.trace.value();
  const std::vector<profile::Percentiles> percentiles = profile::find_percentiles(profile);
  profile::FrameNames names(profile);
  std::vector<profile::Caller> callers = profile::find_callers(profile, names);
  callers.resize(std::min(callers.size(), most_callers));
  const auto write_function = [&](const profile::TracedFunction& function) {
    return json_function(function, percentiles[&function - trace.functions.data()]);
  };
  const auto write_caller = [&](const profile::Caller& caller) {
    return fmt::format(R"({{"caller": {}, "function": {}, "calls": {}, "total_ns": {}}})", json_string(caller.name),
                       json_string(trace.functions[caller.function].name), caller.calls, caller.total_ns);
  };
  const auto write_call = [&](const profile::Call& call) { return json_call(profile, call, names); };
  return fmt::format(R"({{
    "slower_than_ns": {},
    "overhead_ns": {},
    "functions": {},
    "callers": {},
    "slowest": {}
  }})",
                     trace.slower_than_ns, trace.overhead_ns, json_list(trace.functions, next_line, write_function),
                     json_list(callers, next_line, write_caller),
                     json_list(profile::find_slowest_calls(profile, most_slowest), next_line, write_call));
}

}  // namespace unspool::report
