#include "capture/collector.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "support/clock.h"

namespace unspool::capture {

void Collector::add(std::vector<Event> events, uint64_t complete_until) {
  // Files are opened before anything else is done: a short-lived program's may be deleted at any moment.
  for (Event& event : events) {
    Mapped* mapped = std::get_if<Mapped>(&event.what);
    if (mapped != nullptr) mapped->module = modules_.find(static_cast<pid_t>(event.pid), mapped->mapping);
    held_.push_back(std::move(event));
  }
  // Samples are unwound some hundreds at a time, so that the processor's caches are warm for most of them.
  constexpr size_t batch_size = 256;
  if (held_.size() >= batch_size || complete_until - replayed_until_ >= 250 * millisecond) replay(complete_until);
}

void Collector::replay(uint64_t complete_until) {
  replayed_until_ = complete_until;
  std::vector<Event> events = std::exchange(held_, {});
  std::vector<std::tuple<uint64_t, size_t, Event*>> in_order;  // equal times keep their order of arrival
  in_order.reserve(events.size());
  for (Event& event : events) in_order.emplace_back(event.time_ns, in_order.size(), &event);
  std::ranges::sort(in_order);
  for (size_t i = 0; i < in_order.size(); ++i) {
    Event* event = std::get<Event*>(in_order[i]);
    if (i + 1 < in_order.size()) prefetch(*std::get<Event*>(in_order[i + 1]));
    if (event->time_ns > complete_until) {
      held_.push_back(std::move(*event));
    } else {
      std::visit([&](auto& what) { handle(*event, what); }, event->what);
    }
  }
}

void Collector::prefetch(const Event& event) {
  const Sampled* sample = std::get_if<Sampled>(&event.what);
  const auto process = processes_.find(event.pid);
  if (sample == nullptr || process == processes_.end()) return;
  const uint64_t before = now_ns();
  unwinder_.prefetch(process->second.space, sample->user);
  tally_.unwind_ns += now_ns() - before;
}

void Collector::finish() {
  replay(UINT64_MAX);
  for (auto& [tid, thread] : threads_) release_stackless(thread, true);
}

// A tick in the kernel comes with no stack bytes in two cases. The thread may have touched a new stack page, and then
// its stack is cut. Or exec or exit has taken its memory away, and then there is no user stack to find. The thread's
// next event tells which.
void Collector::handle(Event& event, Sampled& sample) {
  Thread& thread = threads_[event.tid];
  if (thread.in_exec) {
    const bool has_new_registers =
        !sample.user.stack.empty() && processes_[event.pid].space.find(sample.user.pc) != nullptr;
    thread.in_exec = sample.in_kernel && !has_new_registers;
  }
  if (thread.in_exec || sample.user.machine == 0) return record(event, thread, false);
  if (sample.in_kernel && sample.user.stack.empty()) {
    constexpr size_t longest_wait = 1000;
    if (thread.stackless.size() == longest_wait) release_stackless(thread, true);
    thread.stackless.push_back(std::move(event));
    return;
  }
  release_stackless(thread, true);
  record(event, thread, true);
}

void Collector::handle(Event& event, Mapped& mapped) {
  const process::MappingInfo& info = mapped.mapping;
  processes_[event.pid].space.map({info.start, info.end, info.offset, mapped.module});
}

void Collector::handle(Event& event, Renamed& renamed) {
  Thread& thread = threads_[event.tid];
  release_stackless(thread, !renamed.by_exec);
  if (renamed.by_exec) processes_[event.pid] = {};
  processes_[event.pid].threads.insert(event.tid);
  thread.name = std::move(renamed.name);
  thread.id = profile::no_id;
  thread.in_exec = renamed.by_exec;
}

void Collector::handle(Event& event, Forked& forked) {
  if (event.pid != forked.parent_pid) {
    const auto parent = processes_.find(forked.parent_pid);
    if (parent != processes_.end()) processes_[event.pid] = Process{parent->second.space, {}};
  }
  processes_[event.pid].threads.insert(event.tid);
  const auto parent = threads_.find(forked.parent_tid);
  if (parent != threads_.end()) threads_[event.tid] = Thread{parent->second.name};
}

void Collector::handle(Event& event, Exited& /*exited*/) {
  release_stackless(threads_[event.tid], false);
  threads_.erase(event.tid);
  Process& process = processes_[event.pid];
  process.threads.erase(event.tid);
  if (process.threads.empty()) processes_.erase(event.pid);
}

void Collector::handle(Event& /*event*/, Lost& lost) { tally_.lost += lost.count; }

void Collector::release_stackless(Thread& thread, bool had_user_stack) {
  for (const Event& event : thread.stackless) record(event, thread, had_user_stack);
  thread.stackless.clear();
}

void Collector::record(const Event& event, Thread& thread, bool has_user_stack) {
  const auto& sample = std::get<Sampled>(event.what);
  process::Unwound user;
  if (has_user_stack) {
    const process::AddressSpace& space = processes_[event.pid].space;
    const uint64_t before = now_ns();
    user = unwinder_.unwind(space, sample.user, event.tid);
    tally_.unwind_ns += now_ns() - before;
  }
  if (thread.id == profile::no_id) thread.id = builder_.thread(event.pid, event.tid, thread.name);
  const profile::StackId stack = interner_.intern(user.frames, sample.kernel_frames, thread.last_stack);
  builder_.profile().samples.push_back(
      {event.time_ns - std::min(event.time_ns, start_ns_), thread.id, stack, user.ending});
  ++tally_.samples;
  if (user.ending == Ending::complete) ++tally_.complete;
}

}  // namespace unspool::capture
