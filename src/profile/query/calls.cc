#include "profile/query/calls.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "profile/duration_buckets.h"

namespace unspool::profile {
namespace {

// The number of calls that are quicker than the one at that percentile.
uint64_t rank_of(unsigned percent, uint64_t count) { return (count * percent + 99) / 100 - 1; }

uint64_t from_histogram(const TracedFunction& function, uint64_t rank) {
  for (const auto& [bucket, count] : function.histogram) {
    const uint64_t middle = (duration_bucket_start(bucket) + duration_bucket_start(bucket + 1)) / 2;
    if (rank < count) return std::min(middle, function.longest_ns);
    rank -= count;
  }
  return function.longest_ns;
}

}  // namespace

std::vector<Percentiles> find_percentiles(const Profile& profile) {
  const std::vector<TracedFunction>& functions = profile.run.trace.value().functions;
  std::vector<std::vector<uint64_t>> durations(functions.size());
  for (const Call& call : profile.calls) {
    if (call.duration_ns) durations[call.function].push_back(*call.duration_ns);
  }
  std::vector<Percentiles> result(functions.size());
  for (size_t id = 0; id < functions.size(); ++id) {
    const uint64_t count = functions[id].returned;
    std::ranges::sort(durations[id]);
    const auto at = [&](unsigned percent) {
      const uint64_t rank = rank_of(percent, count);
      return durations[id].size() == count ? durations[id][rank] : from_histogram(functions[id], rank);
    };
    if (count > 0) result[id] = {at(50), at(90), at(99)};
  }
  return result;
}

std::vector<HistogramBar> make_histogram(const TracedFunction& function, unsigned bars_a_doubling) {
  if (function.histogram.empty()) return {};
  const unsigned width = buckets_a_doubling / bars_a_doubling;
  const unsigned first = function.histogram.begin()->first / width;
  std::vector<HistogramBar> bars;
  for (unsigned bar = first; bar <= function.histogram.rbegin()->first / width; ++bar) {
    bars.push_back({duration_bucket_start(bar * width), duration_bucket_start((bar + 1) * width)});
  }
  for (const auto& [bucket, count] : function.histogram) bars[bucket / width - first].calls += count;
  return bars;
}

uint64_t OutermostCalls::time_of(const Profile& profile, const Call& call, uint64_t group) {
  if (!call.duration_ns) return 0;
  const Sample& sample = profile.samples[call.sample];
  uint64_t& earliest_ns = earliest_start_ns_.try_emplace({sample.thread, group}, UINT64_MAX).first->second;
  if (sample.time_ns > earliest_ns) return 0;
  earliest_ns = sample.time_ns;
  return *call.duration_ns;
}

std::vector<Caller> find_callers(const Profile& profile, FrameNames& names) {
  std::map<std::pair<NameId, uint32_t>, Caller> by_name;
  OutermostCalls outermost;
  for (auto next = profile.calls.rbegin(); next != profile.calls.rend(); ++next) {
    const Call& call = *next;
    const Sample& sample = profile.samples[call.sample];
    const StackId callers = sample.stack != no_id ? profile.stacks[sample.stack].callers : no_id;
    const NameId name = callers != no_id ? names.of_frame(profile.stacks[callers].frame).back() : no_id;
    const auto [entry, is_new] = by_name.try_emplace({name, call.function});
    if (is_new) entry->second = {name != no_id ? names[name].text : "[unknown]", call.function};
    ++entry->second.calls;
    entry->second.total_ns += outermost.time_of(profile, call, uint64_t{name} << 32 | call.function);
  }
  std::vector<Caller> callers;
  callers.reserve(by_name.size());
  for (auto& [key, caller] : by_name) callers.push_back(std::move(caller));
  std::ranges::sort(callers, [](const Caller& a, const Caller& b) {
    return std::tie(b.calls, a.name, a.function) < std::tie(a.calls, b.name, b.function);
  });
  return callers;
}

std::vector<Call> find_slowest_calls(const Profile& profile, size_t count) {
  std::vector<Call> slowest(std::min(count, profile.calls.size()));
  std::ranges::partial_sort_copy(profile.calls, slowest, std::greater(), &Call::duration_ns, &Call::duration_ns);
  std::erase_if(slowest, [](const Call& call) { return !call.duration_ns; });
  return slowest;
}

std::vector<std::string> names_of_stack(const Profile& profile, StackId stack, FrameNames& names) {
  std::vector<std::string> names;
  for (; stack != no_id; stack = profile.stacks[stack].callers) {
    const std::span<const NameId> calls = names.of_frame(profile.stacks[stack].frame);
    for (size_t i = calls.size(); i-- > 0;) names.push_back(names[calls[i]].text);
  }
  return names;
}

}  // namespace unspool::profile
