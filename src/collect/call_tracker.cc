#include "collect/call_tracker.h"

#include <algorithm>
#include <utility>

#include "profile/duration_buckets.h"
#include "sources/probes/probe_roles.h"
#include "unwind/arch/architectures.h"

namespace unspool::collect {

CallTracker::CallTracker(const profile::Run& run, profile::Builder& builder, const MakeSample& make_sample)
    : slower_than_ns_(run.trace.value().slower_than_ns),
      has_times_(run.trace.value().has_times),
      kept_values_(run.trace.value().kept_values),
      builder_(builder),
      make_sample_(make_sample),
      samples_(make_sample) {
  for (size_t id = 0; id < run.events.size(); ++id) {
    if (run.events[id].is_wait()) wait_event_ = static_cast<profile::EventId>(id);
    if (run.events[id].kind != profile::Event::Kind::cpu_time) continue;
    tick_event_ = static_cast<profile::EventId>(id);
    tick_period_ns_ = run.events[id].period;
  }
}

// Go moves a stack by a multiple of the smallest stack's size.
CallTracker::CallKey CallTracker::key_of(const sources::ProbeHit& hit) {
  constexpr uint64_t smallest_go_stack = 2048;
  return {hit.goroutine != 0 ? hit.sp % smallest_go_stack : hit.sp, hit.function};
}

// A call that a panic has left may lie within the one that is meant, so an unchanged sp counts for more than order.
CallTracker::Calls::iterator CallTracker::Task::find(const sources::ProbeHit& hit) {
  const auto [first, end] = calls.equal_range(key_of(hit));
  if (first == end) return calls.end();
  constexpr int most_left = 16;
  auto call = end;
  for (int count = 0; call != first && count < most_left; ++count) {
    if ((--call)->second.sp == hit.sp) return call;
  }
  return std::prev(end);
}

void CallTracker::take_hit(sources::Event& event) {
  const sources::ProbeHit hit = std::get<sources::Sampled>(event.what).probe.value();
  const uint64_t time_ns = std::exchange(event.time_ns, event.time_ns - hit.duration_ns - hit.held_ns);
  Thread& thread = threads_[event.tid];
  thread.pid = event.pid;
  thread.tid = event.tid;
  thread.goroutine = hit.goroutine;
  thread.last_hit_ns = time_ns;
  thread.waking.reset();
  Task& task = hit.goroutine != 0 ? goroutines_[event.pid][hit.goroutine] : thread.task;
  if (std::exchange(task.registers_hash, hit.registers_hash) == hit.registers_hash && hit.registers_hash != 0 &&
      (hit.roles & role_exit) == 0)
    return;
  const bool is_restart = std::exchange(task.restarts, std::nullopt) == key_of(hit);
  if ((hit.roles & role_entry) != 0 && !is_restart) enter(task, event);
  if ((hit.roles & (role_continuation | role_tail_call)) != 0) {
    if (const auto call = task.find(hit); call != task.calls.end()) {
      call->second.continues |= (hit.roles & role_continuation) != 0;
      call->second.has_jumped |= (hit.roles & role_tail_call) != 0;
    } else if ((hit.roles & role_continuation) != 0) {
      task.restarts = key_of(hit);
    }
  }
  if ((hit.roles & (role_exit | role_return)) != 0) leave(task, thread, hit, time_ns);
}

void CallTracker::enter(Task& task, sources::Event& event) {
  const sources::ProbeHit hit = std::get<sources::Sampled>(event.what).probe.value();
  if (const auto open = task.find(hit); open != task.calls.end()) {
    OpenCall& earlier = open->second;
    if (std::exchange(earlier.continues, false) && earlier.return_address == hit.return_address) {
      earlier.sp = hit.sp;
      return;
    }
    if (earlier.sp == hit.sp) {
      abandon(hit.function, earlier);
      task.calls.erase(open);
    }
  }
  ++totals_of(hit.function).calls;
  ++call_count_;
  OpenCall call = {event.time_ns, hit.sp, hit.return_address, task.held_ns - hit.held_ns,
                   task.covered[hit.function].total_ns};
  call.values = CallValues::at_entry(std::get<sources::Sampled>(event.what));
  if (task.calls.empty()) task.open_since_ns = call.start_ns;
  if (slower_than_ns_ == 0) {
    call.sample = make_sample_(event);
    if (!has_times_) abandon(hit.function, std::exchange(call, {call.start_ns, hit.sp, hit.return_address}));
  } else {
    call.entry = std::make_unique<sources::Event>(std::move(event));
  }
  task.calls.emplace(key_of(hit), std::move(call));
}

// An exit may serve other functions too, by a tail call, and then its sp may be that of a call that was abandoned.
void CallTracker::leave(Task& task, const Thread& thread, const sources::ProbeHit& hit, uint64_t end_ns) {
  const auto found = task.find(hit);
  if (found == task.calls.end() || found->second.return_address != hit.return_address) return;
  OpenCall& call = found->second;
  if ((hit.roles & role_return) != 0 && !call.has_jumped) return;
  const uint64_t duration_ns = end_ns - std::min(call.start_ns + task.held_ns - call.held_ns, end_ns);
  profile::TracedFunction& totals = totals_of(hit.function);
  ++totals.returned;
  ++totals.histogram[duration_bucket_of(duration_ns)];
  if (hit.duration_ns == 0) {  // the kernel adds up the calls that it pairs
    const uint64_t start_ns = call.start_ns - call.held_ns;
    totals.total_ns += cover_call(&task.covered[hit.function], call.covered_ns, start_ns, start_ns + duration_ns);
  }
  totals.longest_ns = std::max(totals.longest_ns, duration_ns);

  if (call.entry && duration_ns >= slower_than_ns_) call.sample = make_sample_(*call.entry);
  if (call.sample) add_call(call, thread, hit, end_ns, duration_ns);
  task.calls.erase(found);
}

void CallTracker::add_call(const OpenCall& call, const Thread& thread, const sources::ProbeHit& exit, uint64_t end_ns,
                           uint64_t duration_ns) {
  std::vector labels = {builder_.label(profile::traced_label, exit.function),
                        builder_.label(profile::duration_label, duration_ns)};
  // A goroutine waits without its thread.
  if (const auto waited = exit.goroutine == 0 ? thread.waits.between(call.start_ns, end_ns) : std::nullopt) {
    labels.push_back(builder_.label(profile::off_cpu_label, std::min(waited->all_ns, duration_ns)));
    if (waited->preempted_ns > 0)
      labels.push_back(builder_.label(profile::preempted_label, std::min(waited->preempted_ns, duration_ns)));
  }
  const size_t own_count = labels.size();
  if (tick_event_) labels.push_back(builder_.label(profile::call_label, ++slow_count_));
  if (call.values) call.values->add_labels(kept_values_, exit.result, builder_, labels);

  const auto take_samples = [&](uint64_t goroutine) {
    std::vector shared(labels.begin() + static_cast<ptrdiff_t>(own_count), labels.end());
    if (goroutine != 0) shared.push_back(builder_.label(profile::goroutine_label, goroutine));
    for (const profile::Sample& sample : samples_.take({thread.pid, thread.tid, goroutine}, call.start_ns, end_ns)) {
      if (exit.goroutine != 0 || builder_.profile().threads[sample.thread].tid == thread.tid)
        builder_.add_sample(sample, shared);
    }
  };
  if (tick_event_) take_samples(exit.goroutine);
  // C code that a goroutine has called runs on its thread.
  if (exit.goroutine == 0 && thread.sampled_goroutine != 0 && thread.sampled_ns >= call.start_ns)
    take_samples(thread.sampled_goroutine);
  if (exit.goroutine != 0) labels.push_back(builder_.label(profile::goroutine_label, exit.goroutine));
  builder_.add_sample(call.sample.value(), labels);
}

void CallTracker::abandon(uint32_t function, const OpenCall& call) {
  if (!call.sample) return;
  std::vector labels = {builder_.label(profile::traced_label, function)};
  if (call.values) call.values->add_labels(kept_values_, std::nullopt, builder_, labels);
  builder_.add_sample(*call.sample, labels);
}

size_t CallTracker::abandon_all(Task& task) {
  const Calls calls = std::exchange(task.calls, {});
  for (const auto& [key, call] : calls) abandon(key.second, call);
  return calls.size();
}

void CallTracker::take_sample(sources::Event& event) {
  auto& sample = std::get<sources::Sampled>(event.what);
  Thread& thread = threads_[event.tid];
  thread.pid = event.pid;
  if (!sample.open_calls) sample.open_calls = find_open_calls(event, thread);
  if (!sample.open_calls || !tick_event_) return;
  thread.sampled_goroutine = sample.open_calls->goroutine;
  thread.sampled_ns = event.time_ns;
  if (!sample.leaves_cpu) return add_pending(event, *tick_event_, sample.count * tick_period_ns_);
  sample.count = 1;
  thread.leaving = std::make_unique<sources::Event>(std::move(event));
}

// Go's code keeps its goroutine in a register.
std::optional<sources::OpenCalls> CallTracker::find_open_calls(const sources::Event& sample,
                                                               const Thread& thread) const {
  if (const auto process = goroutines_.find(sample.pid); process != goroutines_.end()) {
    const auto found =
        process->second.find(std::get<sources::Sampled>(sample.what).user.registers[HostArch::go_g_register]);
    if (found != process->second.end() && !found->second.calls.empty())
      return {{found->first, found->second.open_since_ns}};
  }
  if (thread.task.calls.empty()) return std::nullopt;
  return {{0, thread.task.open_since_ns}};
}

void CallTracker::add_pending(sources::Event& sample, profile::EventId event, uint64_t weight) {
  const sources::OpenCalls calls = std::get<sources::Sampled>(sample.what).open_calls.value();
  const PendingSamples::Owner owner(sample.pid, sample.tid, calls.goroutine);
  samples_.drop_before(owner, calls.since_ns);
  samples_.add(owner, std::move(sample), event, weight);
}

void CallTracker::take_hold(const sources::Event& event, const sources::Held& held) {
  Thread& thread = threads_[event.tid];
  const uint64_t since_ns = std::min(std::max(held.since_ns, thread.last_hit_ns), event.time_ns);
  thread.waits.drop_since(since_ns);
  thread.leaving.reset();
  samples_.drop_since({event.pid, event.tid, thread.sampled_goroutine}, since_ns);
  end_hold(thread, {since_ns, held.is_routine, held.is_at_hit}, event.time_ns);
  if (thread.left_cpu_ns >= since_ns) thread.waking = {event.time_ns, held.is_routine, held.is_at_hit};
}

void CallTracker::end_hold(Thread& thread, const sources::Held& held, uint64_t end_ns) {
  const uint64_t held_ns = end_ns - std::min(held.since_ns, end_ns);
  thread.task.held_ns += held_ns;
  if (held.is_at_hit && thread.goroutine != 0) goroutines_[thread.pid][thread.goroutine].held_ns += held_ns;
  if (held.is_routine) routine_hold_ns_ += held_ns;
}

// If a call's exit and the next one's entry are both lost, the two would look like one slow call.
void CallTracker::take_loss() {
  for (auto& [tid, thread] : threads_) untimed_count_ += abandon_all(thread.task);
  for (auto& [pid, goroutines] : goroutines_) {
    for (auto& [g, task] : goroutines) untimed_count_ += abandon_all(task);
  }
}

void CallTracker::take_switch(const sources::Event& event, sources::Switched switched) {
  Thread& thread = threads_[event.tid];
  const std::optional<sources::Held> waking = std::exchange(thread.waking, std::nullopt);
  if (switched != sources::Switched::in) {
    thread.left_cpu_ns = event.time_ns;
    thread.is_preempted = switched == sources::Switched::preempted;
    return;
  }
  const std::unique_ptr<sources::Event> sample = std::move(thread.leaving);
  const uint64_t left_ns = std::exchange(thread.left_cpu_ns, 0);
  if (waking) return end_hold(thread, *waking, event.time_ns);
  if (left_ns == 0) return;
  thread.waits.add(left_ns, event.time_ns, thread.is_preempted);
  // If the record of a switch was lost, the sample is not of this wait.
  if (!sample || !wait_event_ || thread.is_preempted || sample->time_ns > left_ns || left_ns == event.time_ns) return;
  sample->time_ns = left_ns;
  add_pending(*sample, *wait_event_, event.time_ns - left_ns);
}

void CallTracker::end_thread(uint32_t tid) {
  auto thread = threads_.extract(tid);
  if (thread.empty()) return;
  abandon_all(thread.mapped().task);
  samples_.drop_before({thread.mapped().pid, tid, 0}, UINT64_MAX);
}

void CallTracker::end_program(uint32_t pid) {
  samples_.drop_process(pid);
  auto goroutines = goroutines_.extract(pid);
  if (goroutines.empty()) return;
  for (auto& [g, task] : goroutines.mapped()) abandon_all(task);
}

void CallTracker::finish() {
  while (!threads_.empty()) end_thread(threads_.begin()->first);
  while (!goroutines_.empty()) end_program(goroutines_.begin()->first);
}

void CallTracker::add_totals_to(std::vector<profile::TracedFunction>& functions) const {
  for (size_t id = 0; id < totals_.size(); ++id) {
    const profile::TracedFunction& ours = totals_[id];
    profile::TracedFunction& sum = functions.at(id);
    sum.calls += ours.calls;
    sum.returned += ours.returned;
    sum.total_ns += ours.total_ns;
    sum.longest_ns = std::max(sum.longest_ns, ours.longest_ns);
    for (const auto& [bucket, count] : ours.histogram) sum.histogram[bucket] += count;
  }
}

profile::TracedFunction& CallTracker::totals_of(uint32_t function) {
  if (function >= totals_.size()) totals_.resize(function + 1);
  return totals_[function];
}

}  // namespace unspool::collect
