#include "profile/query/call_breakdown.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "profile/labels.h"
#include "profile/query/folding.h"

namespace unspool::profile {
namespace {

// Outermost first.
std::vector<FrameId> frames_of(const Profile& profile, StackId stack) {
  std::vector<FrameId> frames;
  for (; stack != no_id; stack = profile.stacks[stack].callers) frames.push_back(profile.stacks[stack].frame);
  std::ranges::reverse(frames);
  return frames;
}

// Leaves the system call, or else the frame by which a fault or an interrupt has entered.
void fold_kernel_part(const Profile& profile, std::vector<FrameId>& frames) {
  const auto first = std::ranges::find(frames, FrameKind::kernel, [&](FrameId id) { return profile.frames[id].kind; });
  if (first == frames.end()) return;
  const auto call =
      std::find_if_not(first, frames.end(), [&](FrameId id) { return is_dispatcher(profile, profile.frames[id]); });
  if (call != frames.end()) *first = *call;
  frames.erase(first + 1, frames.end());
}

}  // namespace

struct CallBreakdowns::Sum {
  std::map<std::tuple<StackId, StackId, Ending>, uint64_t> weights;  // by the call's stack, and the sample's
  uint64_t weight = 0;
  uint64_t samples = 0;
};

CallBreakdowns::CallBreakdowns(const Profile& profile, FrameNames& names) : profile_(profile), names_(names) {
  if (!profile.within_calls) return;
  ticks_ = index(profile.within_calls->ticks);
  waits_ = index(profile.within_calls->waits);
}

// A goroutine's sample is also one of its thread, which has the calls of C code.
CallBreakdowns::ByTask CallBreakdowns::index(std::span<const Sample> samples) const {
  const LabelReader goroutines(profile_, goroutine_label);
  ByTask by_task;
  for (const Sample& sample : samples) {
    const Thread& thread = profile_.threads[sample.thread];
    by_task[task_of(thread, 0)].push_back(&sample);
    if (const uint64_t goroutine = goroutines.of(sample).value_or(0))
      by_task[task_of(thread, goroutine)].push_back(&sample);
  }
  for (auto& [task, list] : by_task)
    std::ranges::sort(list, {}, [](const Sample* sample) { return std::pair(sample->time_ns, sample); });
  return by_task;
}

// Calls are numbered as they end, so those within a call have lower numbers, and later or enclosing ones higher.
uint64_t CallBreakdowns::add_samples(const ByTask& samples, const Call& call, Sum& sum) const {
  const LabelReader numbers(profile_, call_label);
  const auto found = samples.find(task_of(profile_.threads[call.sample->thread], call.goroutine));
  if (found == samples.end()) return 0;
  const uint64_t number = numbers.of(*call.sample).value_or(0);
  const uint64_t weight_before = sum.weight;
  const std::vector<const Sample*>& list = found->second;
  for (auto next = std::ranges::lower_bound(list, call.sample->time_ns, {}, &Sample::time_ns); next != list.end();
       ++next) {
    const Sample& sample = **next;
    if (numbers.of(sample).value_or(UINT64_MAX) > number) {
      if (sample.time_ns == call.sample->time_ns) continue;  // from earlier in the same microsecond
      break;
    }
    sum.weights[{call.sample->stack, sample.stack, sample.ending}] += sample.weight;
    sum.weight += sample.weight;
    sum.samples += sample.count;
  }
  return sum.weight - weight_before;
}

CallBreakdown CallBreakdowns::of(std::span<const Call> calls) {
  CallBreakdown result = {calls.size()};
  Sum ticks;
  Sum waits;
  uint64_t on_cpu_ns = 0;
  uint64_t waiting_ns = 0;
  uint64_t ticks_in_unknown_ns = 0;
  for (const Call& call : calls) {
    const uint64_t duration_ns = call.duration_ns.value_or(0);
    const uint64_t ticks_ns = add_samples(ticks_, call, ticks);
    const uint64_t waits_ns = add_samples(waits_, call, waits);
    const uint64_t off_cpu_ns = std::min(call.off_cpu_ns.value_or(waits_ns), duration_ns);
    const uint64_t preempted_ns = std::min(call.preempted_ns, off_cpu_ns);
    result.duration_ns += duration_ns;
    result.preempted_ns += preempted_ns;
    waiting_ns += off_cpu_ns - preempted_ns;
    (call.off_cpu_ns ? on_cpu_ns : result.unknown_ns) += duration_ns - off_cpu_ns;
    if (!call.off_cpu_ns) ticks_in_unknown_ns += ticks_ns;
  }
  const uint64_t explained_ns = std::min(ticks_in_unknown_ns, result.unknown_ns);
  result.unknown_ns -= explained_ns;
  result.on_cpu = make_part(ticks, on_cpu_ns + explained_ns);
  result.waiting = make_part(waits, waiting_ns);
  return result;
}

// A tick weighs a whole period, so ticks may add up to more than there was. They are scaled down then, but never up.
CallBreakdown::Part CallBreakdowns::make_part(const Sum& sum, uint64_t time_ns) {
  std::map<std::vector<std::string>, uint64_t> by_names;
  for (const auto& [key, weight] : sum.weights) by_names[names_below(get<0>(key), get<1>(key), get<2>(key))] += weight;
  CallBreakdown::Part part = {.time_ns = time_ns, .samples = sum.samples};
  uint64_t weight_so_far = 0;
  for (const auto& [names, weight] : by_names) {
    weight_so_far += weight;
    const uint64_t so_far_ns =
        sum.weight <= time_ns ? weight_so_far
                              : static_cast<uint64_t>(static_cast<__uint128_t>(weight_so_far) * time_ns / sum.weight);
    part.paths.push_back({names, so_far_ns - std::exchange(part.sampled_ns, so_far_ns)});
  }
  std::ranges::sort(part.paths, [](const CallBreakdown::Path& a, const CallBreakdown::Path& b) {
    return std::tie(b.time_ns, a.names) < std::tie(a.time_ns, b.names);
  });
  return part;
}

// The call's callers tell where it begins in a sample, also in recursion and after a tail call has taken its frame. If
// either stack is cut, its function does.
std::vector<std::string> CallBreakdowns::names_below(StackId entry, StackId stack, Ending ending) {
  std::vector<FrameId> callers = frames_of(profile_, entry);
  std::vector<FrameId> frames = frames_of(profile_, stack);
  fold_kernel_part(profile_, frames);
  const auto function_of = [&](FrameId frame) { return names_.of_frame(frame).front(); };
  const NameId traced = callers.empty() ? no_id : function_of(callers.back());
  if (!callers.empty()) callers.pop_back();

  std::vector<std::string> names;
  auto [unmatched, below] = std::ranges::mismatch(callers, frames);
  if (unmatched != callers.end() || callers.empty()) below = std::ranges::find(frames, traced, function_of);
  if (below == frames.end() && (unmatched != callers.end() || callers.empty())) {
    names.push_back(ending != Ending::complete ? names_[names_.of_ending(ending)].text : "[outside the call]");
    below = frames.begin();
  }
  NameId last = traced;
  for (; below != frames.end(); ++below) {
    for (const NameId name : names_.of_frame(*below)) {
      if (std::exchange(last, name) != name) names.push_back(names_[name].text);
    }
  }
  return names;
}

}  // namespace unspool::profile
