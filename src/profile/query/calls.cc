#include "profile/query/calls.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "profile/duration_buckets.h"
#include "profile/labels.h"
#include "support/numbers.h"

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

// Tells which calls count towards a total, so that recursion adds each moment once. It takes calls in reverse order of
// their ends, so that each comes before those that it encloses.
class OutermostCalls {
 public:
  explicit OutermostCalls(const Profile& profile) : profile_(profile) {}

  // The call's duration, or 0 if a call of the same `group`, such as its function, encloses it.
  uint64_t time_of(const Call& call, uint64_t group) {
    if (!call.duration_ns) return 0;
    const TaskId task = task_of(profile_.threads[call.sample->thread], call.goroutine);
    uint64_t& earliest_ns = earliest_start_ns_.try_emplace({task, group}, UINT64_MAX).first->second;
    // Starts are stored to the microsecond.
    if (call.sample->time_ns + (*call.duration_ns >= 1000 ? 1 : 0) > earliest_ns) return 0;
    earliest_ns = call.sample->time_ns;
    return *call.duration_ns;
  }

 private:
  const Profile& profile_;
  std::map<std::pair<TaskId, uint64_t>, uint64_t> earliest_start_ns_;
};

std::vector<Call> find_calls_in_reverse(const Profile& profile) {
  std::vector<Call> calls = find_calls(profile);
  std::ranges::reverse(calls);
  return calls;
}

// With the labels that only they have.
void drop_calls(Profile& profile) {
  std::erase_if(profile.samples,
                [&](const Sample& sample) { return profile.run.events[sample.event].kind == Event::Kind::call; });
  std::vector<LabelKey> keys;
  std::vector<LabelKeyId> new_keys(profile.label_keys.size(), no_id);
  std::vector<Label> labels;
  for (Sample& sample : profile.samples) {
    const auto first = static_cast<uint32_t>(labels.size());
    for (const auto& [key, value] : profile.labels_of(sample)) {
      if (new_keys[key] == no_id) {
        new_keys[key] = static_cast<LabelKeyId>(keys.size());
        keys.push_back(profile.label_keys[key]);
      }
      labels.push_back({new_keys[key], value});
    }
    sample.first_label = first;
  }
  profile.label_keys = std::move(keys);
  profile.labels = std::move(labels);
}

}  // namespace

std::vector<Call> find_calls(const Profile& profile) {
  if (!profile.run.trace) return {};
  const LabelReader functions(profile, traced_label);
  const LabelReader durations(profile, duration_label);
  const LabelReader times_off_cpu(profile, off_cpu_label);
  const LabelReader times_preempted(profile, preempted_label);
  const LabelReader goroutines(profile, goroutine_label);
  std::vector<Call> calls;
  calls.reserve(profile.samples.size());
  for (const Sample& sample : profile.samples) {
    const uint64_t function = functions.of(sample).value_or(no_id);
    if (function >= profile.run.trace->functions.size()) continue;
    calls.push_back({&sample, static_cast<uint32_t>(function), durations.of(sample), times_off_cpu.of(sample),
                     times_preempted.of(sample).value_or(0), goroutines.of(sample).value_or(0)});
  }
  return calls;
}

std::vector<Call> find_outermost_calls(const Profile& profile, uint32_t function) {
  std::vector<Call> calls;
  OutermostCalls outermost(profile);
  for (const Call& call : find_calls_in_reverse(profile)) {
    if (call.function == function && outermost.time_of(call, function) > 0) calls.push_back(call);
  }
  return calls;
}

std::vector<CallValue> find_values(const Profile& profile, const Call& call) {
  std::vector<CallValue> values;
  for (size_t i = 1; i <= value_labels.size(); ++i) {
    const KnownLabel& label = value_labels[i % value_labels.size()];
    if (const std::optional<uint64_t> value = LabelReader(profile, label).of(*call.sample))
      values.push_back({label.name, static_cast<int64_t>(*value)});
  }
  return values;
}

TaskId task_of(const Thread& thread, uint64_t goroutine) {
  return {goroutine != 0 ? thread.pid : thread.tid, goroutine};
}

void prepare_trace(Profile& profile, EventId shown) {
  Run& run = profile.run;
  if (!run.trace) return;
  if (run.events[shown].is_crash()) {
    run.trace.reset();
    drop_calls(profile);
  } else if (run.events[shown].kind == Event::Kind::cpu_time || run.events[shown].is_wait()) {
    run.notes.insert(run.notes.begin(),
                     fmt::format("These samples are only from within the traced calls that took {} or more.",
                                 short_time(run.trace->slower_than_ns)));
    run.trace.reset();
    drop_calls(profile);
  } else if (std::ranges::count(run.events, Event::Kind::cpu_time, &Event::kind) > 0) {
    WithinCalls& within = profile.within_calls.emplace();
    for (const Sample& sample : profile.samples) {
      const Event::Kind kind = run.events[sample.event].kind;
      if (kind == Event::Kind::cpu_time) within.ticks.push_back(sample);
      if (kind == Event::Kind::wait) within.waits.push_back(sample);
    }
  }
}

void recount_calls(Profile& profile) {
  std::vector<TracedFunction>& functions = profile.run.trace.value().functions;
  for (TracedFunction& function : functions) {
    function = {.name = function.name, .left_by_tail_call = function.left_by_tail_call};
  }
  OutermostCalls outermost(profile);
  for (const Call& call : find_calls_in_reverse(profile)) {
    TracedFunction& function = functions[call.function];
    ++function.calls;
    if (!call.duration_ns) continue;
    ++function.returned;
    function.total_ns += outermost.time_of(call, call.function);
    function.longest_ns = std::max(function.longest_ns, *call.duration_ns);
    ++function.histogram[duration_bucket_of(*call.duration_ns)];
  }
  for (TracedFunction& function : functions) {
    function.left_by_tail_call = std::min(function.left_by_tail_call, function.returned);
  }
}

std::vector<Percentiles> find_percentiles(const Profile& profile) {
  const std::vector<TracedFunction>& functions = profile.run.trace.value().functions;
  std::vector<std::vector<uint64_t>> durations(functions.size());
  for (const Call& call : find_calls(profile)) {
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

std::vector<Caller> find_callers(const Profile& profile, FrameNames& names) {
  std::map<std::pair<NameId, uint32_t>, Caller> by_name;
  OutermostCalls outermost(profile);
  for (const Call& call : find_calls_in_reverse(profile)) {
    const Sample& sample = *call.sample;
    const StackId callers = sample.stack != no_id ? profile.stacks[sample.stack].callers : no_id;
    const NameId name = callers != no_id ? names.of_frame(profile.stacks[callers].frame).back() : no_id;
    const auto [entry, is_new] = by_name.try_emplace({name, call.function});
    if (is_new) entry->second = {name != no_id ? names[name].text : "[unknown]", call.function};
    ++entry->second.calls;
    entry->second.total_ns += outermost.time_of(call, uint64_t{name} << 32 | call.function);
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
  const std::vector<Call> calls = find_calls(profile);
  std::vector<Call> slowest(std::min(count, calls.size()));
  std::ranges::partial_sort_copy(calls, slowest, std::greater(), &Call::duration_ns, &Call::duration_ns);
  std::erase_if(slowest, [](const Call& call) { return !call.duration_ns; });
  return slowest;
}

std::vector<std::string> names_of_stack(const Profile& profile, StackId stack, FrameNames& names) {
  std::vector<std::string> texts;
  for (; stack != no_id; stack = profile.stacks[stack].callers) {
    const std::span<const NameId> calls = names.of_frame(profile.stacks[stack].frame);
    for (size_t i = calls.size(); i-- > 0;) texts.push_back(names[calls[i]].text);
  }
  return texts;
}

}  // namespace unspool::profile
