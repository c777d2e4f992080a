#include "collect/call_tracker.h"

#include <algorithm>
#include <array>
#include <utility>

#include "profile/duration_buckets.h"
#include "sources/probes/probe_roles.h"

namespace unspool::collect {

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
  const uint64_t time_ns = std::exchange(event.time_ns, event.time_ns - hit.duration_ns);
  Thread& thread = threads_[event.tid];
  thread.pid = event.pid;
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
  OpenCall call = {event.time_ns, hit.sp, hit.return_address, task.held_ns, task.covered[hit.function].total_ns};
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
  if (call.sample) {
    const std::optional<uint64_t> before = thread.waited_until(call.start_ns);
    const std::optional<uint64_t> after = thread.waited_until(end_ns);
    const std::array labels = {
        builder_.label(profile::traced_label, hit.function), builder_.label(profile::duration_label, duration_ns),
        builder_.label(profile::off_cpu_label, std::min(after.value_or(0) - before.value_or(0), duration_ns))};
    // A goroutine waits without its thread.
    builder_.add_sample(*call.sample, std::span(labels).first(before && after && hit.goroutine == 0 ? 3 : 2));
  }
  task.calls.erase(found);
}

void CallTracker::abandon(uint32_t function, const OpenCall& call) {
  if (call.sample) builder_.add_sample(*call.sample, std::array{builder_.label(profile::traced_label, function)});
}

size_t CallTracker::abandon_all(Task& task) {
  const Calls calls = std::exchange(task.calls, {});
  for (const auto& [key, call] : calls) abandon(key.second, call);
  return calls.size();
}

void CallTracker::take_hold(const sources::Event& event, const sources::Held& held) {
  Thread& thread = threads_[event.tid];
  const uint64_t since_ns = std::min(std::max(held.since_ns, thread.last_hit_ns), event.time_ns);
  while (!thread.waits.empty() && thread.waits.back().start_ns >= since_ns) thread.waits.pop_back();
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
  constexpr size_t waits_remembered = 1 << 14;
  Thread& thread = threads_[event.tid];
  const std::optional<sources::Held> waking = std::exchange(thread.waking, std::nullopt);
  if (switched != sources::Switched::in) {
    thread.left_cpu_ns = event.time_ns;
    return;
  }
  const uint64_t left_ns = std::exchange(thread.left_cpu_ns, 0);
  if (waking) return end_hold(thread, *waking, event.time_ns);
  if (left_ns == 0) return;
  thread.waits.push_back({left_ns, event.time_ns, thread.waited_until(left_ns).value_or(0)});
  if (thread.waits.size() > waits_remembered) thread.waits.pop_front();
}

// Nothing if that is longer ago than is remembered.
std::optional<uint64_t> CallTracker::Thread::waited_until(uint64_t time_ns) const {
  const auto after = std::ranges::upper_bound(waits, time_ns, {}, &Wait::start_ns);
  if (after == waits.begin())
    return waits.empty() || after->earlier_ns == 0 ? std::optional<uint64_t>(0) : std::nullopt;
  const Wait& last = after[-1];
  return last.earlier_ns + std::min(time_ns, last.end_ns) - last.start_ns;
}

void CallTracker::end_thread(uint32_t tid) {
  if (auto thread = threads_.extract(tid)) abandon_all(thread.mapped().task);
}

void CallTracker::end_program(uint32_t pid) {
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
