#include "collect/collector.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "sources/perf/signal_delivery.h"
#include "sources/signal/sampler_file.h"
#include "support/clock.h"
#include "support/text.h"
#include "target/lost_frame_pointer.h"

namespace unspool::collect {
namespace {

constexpr size_t longest_wait = 1000;  // in samples of one thread

bool has_stack_to_unwind(const sources::Event& event) {
  const sources::Sampled* sample = std::get_if<sources::Sampled>(&event.what);
  return sample != nullptr && !sample->walked && !sample->user.stack.empty();
}

// A traced command may have the sampler preloaded, whose wrappers are not the program's.
std::span<const target::FoundFrame> without_sampler(std::span<const target::FoundFrame> frames,
                                                    std::vector<target::FoundFrame>& storage) {
  storage.clear();
  const target::Mapping* programs = nullptr;
  for (const target::FoundFrame& frame : frames) {
    const target::Mapping* mapping = frame.mapping;
    if (mapping != programs && mapping != nullptr && mapping->module != nullptr &&
        sources::is_sampler(mapping->module->path))
      continue;
    programs = mapping;
    storage.push_back(frame);
  }
  return storage;
}

void counting_time(uint64_t& total_ns, const auto& work) {
  const uint64_t before = now_ns();
  work();
  total_ns += now_ns() - before;
}

}  // namespace

void Collector::add(std::vector<sources::Event> events, uint64_t complete_until) {
  bool is_urgent = false;
  // Files are opened before anything else is done: a short-lived program's may be deleted at any moment.
  for (sources::Event& event : events) {
    sources::Mapped* mapped = std::get_if<sources::Mapped>(&event.what);
    if (mapped != nullptr) mapped->module = host_.find_module(static_cast<pid_t>(event.pid), mapped->mapping);
    if (const sources::Sampled* sample = std::get_if<sources::Sampled>(&event.what))
      held_bytes_ += sample->stack_bytes();
    is_urgent = is_urgent || may_end_at_untouched_page(event);
    held_.push_back(std::move(event));
  }
  complete_until_ = complete_until;
  // Samples are unwound some hundreds at a time, so that the processor's caches are warm for most of them.
  constexpr size_t batch_size = 256;
  constexpr uint64_t batch_bytes = 4 << 20;
  const bool is_full = held_.size() >= batch_size || held_bytes_ >= batch_bytes;
  if (is_full || is_urgent || complete_until - replayed_until_ >= 250 * millisecond) replay(complete_until);
}

// Only the walk can tell, and until then each of the thread's samples may be cut at the same page.
bool Collector::may_end_at_untouched_page(const sources::Event& event) const {
  const sources::Sampled* sample = std::get_if<sources::Sampled>(&event.what);
  if (sample == nullptr || !sample->copy_stopped_early || sample->user.stack.empty() || !host_.is_live()) return false;
  const auto thread = threads_.find(event.tid);
  return thread == threads_.end() || thread->second.stack_end != sample->user.stack.end();
}

void Collector::replay(uint64_t complete_until) {
  replayed_until_ = complete_until;
  held_bytes_ = 0;
  std::vector<sources::Event> events = std::exchange(held_, {});
  if (options_.may_miss_execs) adopt_changed_processes(events);
  std::vector<std::tuple<uint64_t, size_t, sources::Event*>> in_order;  // equal times keep their order of arrival
  in_order.reserve(events.size());
  for (sources::Event& event : events) in_order.emplace_back(event.time_ns, in_order.size(), &event);
  std::ranges::sort(in_order);
  counting_time(tally_.unwind_ns, [&] { unwinder_.expect(std::ranges::count_if(events, has_stack_to_unwind)); });
  for (size_t i = 0; i < in_order.size(); ++i) {
    sources::Event* event = std::get<sources::Event*>(in_order[i]);
    if (i + 1 < in_order.size()) prefetch(*std::get<sources::Event*>(in_order[i + 1]));
    if (event->time_ns > complete_until) {
      held_.push_back(std::move(*event));
    } else {
      std::visit([&](auto& what) { handle(*event, what); }, event->what);
    }
  }
  if (complete_until != UINT64_MAX) read_open_waits(complete_until);
}

// Short waits are left alone: they would be over before the reading.
void Collector::read_open_waits(uint64_t complete_until) {
  std::erase_if(new_waits_, [&](uint32_t tid) {
    const auto thread = threads_.find(tid);
    const sources::Event* wait = thread != threads_.end() ? thread->second.off_cpu.wait() : nullptr;
    if (wait == nullptr || !has_stack_to_unwind(*wait)) return true;
    if (wait->time_ns + 2 * millisecond > complete_until) return false;
    late_frames_.read_wait(processes_[wait->pid].space, *wait, thread->second.late);
    return true;
  });
}

void Collector::prefetch(const sources::Event& event) {
  const auto process = processes_.find(event.pid);
  if (!has_stack_to_unwind(event) || process == processes_.end()) return;
  counting_time(tally_.unwind_ns,
                [&] { unwinder_.prefetch(process->second.space, std::get<sources::Sampled>(event.what).user); });
}

void Collector::finish(uint64_t end_ns) {
  replay(UINT64_MAX);
  calls_.finish();
  for (auto& [tid, thread] : threads_) {
    release_chainless(thread, {});
    release_stackless(thread, true);
    end_wait(thread, end_ns);
  }
}

bool Collector::add_unsampled(uint64_t end_ns, uint64_t used_ns) {
  const std::vector<UnsampledTime::Slice> slices = unsampled_.finish(end_ns, used_ns);
  for (const auto& [time_ns, periods] : slices) {
    builder_.profile().samples.push_back({time_ns - options_.start_ns, builder_.thread(0, 0, profile::unsampled_path),
                                          interner_.unsampled(), Ending::complete, periods});
  }
  return !slices.empty();
}

// The kernel's own threads are named as in "kworker/3:1".
std::string_view Collector::program_of(uint32_t pid, uint32_t tid) {
  if (const target::Module* program = processes_[pid].program.get()) return base_name(program->path);
  const std::string_view name = threads_[tid].name;
  return name.empty() ? "[unknown]" : name.substr(0, name.find('/', 1));
}

void Collector::start_process(uint32_t pid, const Process* parent) {
  processes_[pid] = parent != nullptr
                        ? Process{.space = parent->space, .program = parent->program, .is_stale = parent->is_stale}
                        : Process();
  interner_.forget_process(pid);
}

// For a process that has come into the scope without being started in it, as by moving to the cgroup.
void Collector::adopt(uint32_t pid) {
  std::vector<sources::Event> events;
  host_.describe_process(static_cast<pid_t>(pid), events);
  const auto is_mapping = [](const sources::Event& event) {
    return std::holds_alternative<sources::Mapped>(event.what);
  };
  const bool was_stale = std::exchange(processes_[pid].is_stale, false);
  if (was_stale && std::ranges::none_of(events, is_mapping)) return;  // it has gone, and what we know must do
  start_process(pid);
  for (sources::Event& event : events) {
    if (sources::Mapped* mapped = std::get_if<sources::Mapped>(&event.what))
      mapped->module = host_.find_module(static_cast<pid_t>(pid), mapped->mapping);
    std::visit([&](auto& what) { handle(event, what); }, event.what);
  }
}

// A sampled process that runs another program than we know of, with no exec among the events, has done that elsewhere.
void Collector::adopt_changed_processes(const std::vector<sources::Event>& events) {
  std::unordered_set<uint32_t> settled;
  for (const sources::Event& event : events) {
    const sources::Renamed* renamed = std::get_if<sources::Renamed>(&event.what);
    if ((renamed != nullptr && renamed->by_exec) || std::holds_alternative<sources::Forked>(event.what))
      settled.insert(event.pid);
  }
  for (const sources::Event& event : events) {
    if (!std::holds_alternative<sources::Sampled>(event.what) || !settled.insert(event.pid).second) continue;
    const auto known = processes_.find(event.pid);
    if (known == processes_.end() || known->second.program == nullptr) continue;
    std::string name = target::read_program_name(static_cast<pid_t>(event.pid));
    if (name.empty() || name == base_name(known->second.program->path) || name == known->second.adopted_as) continue;
    adopt(event.pid);
    processes_[event.pid].adopted_as = std::move(name);
  }
}

void Collector::handle(sources::Event& event, sources::Sampled& sample) {
  if (const auto known = processes_.find(event.pid); known == processes_.end() || known->second.is_stale)
    adopt(event.pid);
  if (sample.probe) return calls_.take_hit(event);
  Thread& thread = threads_[event.tid];
  if (sample.walked) {
    const target::AddressSpace& space = processes_[event.pid].space;
    for (target::FoundFrame& frame : sample.walked->frames) frame.mapping = space.find(frame.address);
    return record(event, thread, true);
  }
  if (sample.in_kernel && sample.chain.kind == sources::Chain::Kind::none)
    sources::undo_half_delivered_signal(sample.user);
  if (sample.leaves_cpu) {
    if (thread.has_exited) return;
    thread.late.wait_frames.clear();
    if (sample.chain.kind == sources::Chain::Kind::none) {
      target::recover_frame_pointer(unwinder_, processes_[event.pid].space, sample.user, event.tid);
      if (host_.is_live()) new_waits_.insert(event.tid);
    }
    thread.off_cpu.leave(std::move(event));
    return;
  }
  if (!thread.chainless.empty() &&
      std::get<sources::Sampled>(thread.chainless[0].what).chain_cookie != sample.chain_cookie) {
    release_chainless(thread, {});  // their chain was lost
  }
  if (sample.chain_cookie == 0) return take_sample(event, sample, thread);
  if (thread.chainless.size() == longest_wait) release_chainless(thread, {});
  thread.chainless.push_back(std::move(event));
}

void Collector::handle(sources::Event& event, sources::DeferredChain& chain) {
  const auto thread = threads_.find(event.tid);
  if (thread == threads_.end() || thread->second.chainless.empty()) return;
  if (std::get<sources::Sampled>(thread->second.chainless[0].what).chain_cookie == chain.cookie) {
    release_chainless(thread->second, chain.addresses);
  }
}

void Collector::release_chainless(Thread& thread, const std::vector<uint64_t>& addresses) {
  for (sources::Event& event : thread.chainless) {
    auto& sample = std::get<sources::Sampled>(event.what);
    if (!addresses.empty()) sample.chain.addresses = addresses;
    if (sample.user.pc == 0 && !addresses.empty()) sample.user.pc = addresses[0];
    take_sample(event, sample, thread);
  }
  thread.chainless.clear();
}

// A tick in the kernel comes with no stack bytes in two cases. The thread may have touched a new stack page, and then
// its stack is cut. Or exec or exit has taken its memory away, and then there is no user stack to find. The thread's
// next event tells which.
void Collector::take_sample(sources::Event& event, sources::Sampled& sample, Thread& thread) {
  const bool is_bare = sample.user.stack.empty() && sample.chain.kind == sources::Chain::Kind::none;
  if (thread.in_exec) {
    const bool has_new_registers = !is_bare && processes_[event.pid].space.find(sample.user.pc) != nullptr;
    thread.in_exec = sample.in_kernel && !has_new_registers;
  }
  if (sample.chain.kind == sources::Chain::Kind::leaf_only) return record(event, thread, true);
  if (thread.in_exec || thread.has_exited || sample.user.machine == 0) return record(event, thread, false);
  if (sample.in_kernel && is_bare) {
    if (thread.stackless.size() == longest_wait) release_stackless(thread, true);
    thread.stackless.push_back(std::move(event));
    return;
  }
  release_stackless(thread, true);
  record(event, thread, true);
}

void Collector::handle(sources::Event& event, sources::Mapped& mapped) {
  const target::MappingInfo& info = mapped.mapping;
  if (!info.executable) return;
  Process& process = processes_[event.pid];
  process.space.map({info.start, info.end, info.offset, mapped.module});
  // A program is mapped before its loader, and below it.
  const std::shared_ptr<target::Module>& module = mapped.module;
  if (process.program == nullptr && module != nullptr && (!module->binary || module->binary->program_entry() != 0)) {
    process.program = module;
  }
}

void Collector::handle(sources::Event& event, sources::Renamed& renamed) {
  Thread& thread = threads_[event.tid];
  if (renamed.by_exec) release_chainless(thread, {});
  release_stackless(thread, !renamed.by_exec);
  if (renamed.by_exec) start_process(event.pid);
  if (renamed.by_exec) thread.late = {};
  processes_[event.pid].threads.insert(event.tid);
  thread.name = std::move(renamed.name);
  thread.id = profile::no_id;
  thread.in_exec = renamed.by_exec;
  thread.has_exited = false;
}

void Collector::handle(sources::Event& event, sources::Forked& forked) {
  if (!processes_.contains(forked.parent_pid)) adopt(forked.parent_pid);
  if (event.pid != forked.parent_pid) start_process(event.pid, &processes_[forked.parent_pid]);
  processes_[event.pid].threads.insert(event.tid);
  const auto parent = threads_.find(forked.parent_tid);
  threads_[event.tid] = parent != threads_.end() ? Thread{parent->second.name} : Thread();
}

void Collector::handle(sources::Event& event, sources::Exited& /*exited*/) {
  Thread& thread = threads_[event.tid];
  release_chainless(thread, {});
  release_stackless(thread, false);
  thread = {.name = thread.name, .id = thread.id, .has_exited = true};
  processes_[event.pid].threads.erase(event.tid);

  constexpr size_t exits_remembered = 256;
  lately_exited_.emplace_back(event.pid, event.tid);
  if (lately_exited_.size() <= exits_remembered) return;
  const auto [pid, tid] = lately_exited_.front();
  lately_exited_.pop_front();
  if (const auto old = threads_.find(tid); old != threads_.end() && old->second.has_exited) {
    threads_.erase(old);
    calls_.end_thread(tid);
  }
  if (const auto old = processes_.find(pid); old != processes_.end() && old->second.threads.empty())
    processes_.erase(old);
}

void Collector::handle(sources::Event& event, sources::Switched& switched) {
  if (builder_.profile().run.trace) return calls_.take_switch(event, switched);
  const auto thread = threads_.find(event.tid);
  if (thread == threads_.end()) return;
  if (switched == sources::Switched::blocked) return thread->second.off_cpu.block();
  end_wait(thread->second, event.time_ns);
}

void Collector::end_wait(Thread& thread, uint64_t time_ns) {
  std::optional<sources::Walked> late = LateFrames::take_wait(thread.late, time_ns);
  std::optional<sources::Event> wait = thread.off_cpu.resume(time_ns, options_.start_ns, options_.period_ns);
  if (!wait) return;
  auto& sample = std::get<sources::Sampled>(wait->what);
  if (late) {
    for (target::FoundFrame& frame : late->frames) frame.mapping = processes_[wait->pid].space.find(frame.address);
    sample.walked = std::move(late);
  }
  record(*wait, thread, sample.user.machine != 0 && !(thread.in_exec && sample.user.stack.empty()));
}

void Collector::handle(sources::Event& /*event*/, sources::Unwatched& /*unwatched*/) {
  for (auto& [pid, process] : processes_) process.is_stale = true;
  for (auto& [tid, thread] : threads_) thread.late = {};
}

void Collector::handle(sources::Event& /*event*/, sources::Lost& lost) {
  tally_.lost += lost.count;
  calls_.take_loss();
}

void Collector::release_stackless(Thread& thread, bool had_user_stack) {
  for (const sources::Event& event : thread.stackless) record(event, thread, had_user_stack);
  thread.stackless.clear();
}

target::Unwound Collector::unwind(const sources::Event& event, const sources::Sampled& sample, Thread& thread) {
  if (sample.walked) return {sample.walked->frames, sample.walked->ending};
  const target::AddressSpace& space = processes_[event.pid].space;
  const bool has_chain = sample.chain.kind != sources::Chain::Kind::none;
  const uint64_t before = now_ns();
  const target::Unwound unwound = has_chain ? unwinder_.follow_chain(space, sample.user, sample.chain)
                                            : unwinder_.unwind(space, sample.user, event.tid);
  tally_.unwind_ns += now_ns() - before;

  const bool is_cut = unwound.ending == Ending::stack_unreadable && !has_chain && host_.is_live();
  if (sample.copy_stopped_early && !sample.user.stack.empty()) {
    if (is_cut) map_untouched_pages(event);
    if (!is_cut) thread.stack_end = sample.user.stack.end();
  }
  return is_cut ? late_frames_.add_entry_frames(space, event, unwound, thread.late) : unwound;
}

void Collector::record(const sources::Event& event, Thread& thread, bool has_user_stack) {
  const auto& sample = std::get<sources::Sampled>(event.what);
  target::Unwound user = has_user_stack ? unwind(event, sample, thread) : target::Unwound();
  if (sample.probe) user.frames = without_sampler(user.frames, programs_frames_);
  if (options_.on_user_stack) options_.on_user_stack(event, user);
  if (thread.id == profile::no_id) thread.id = builder_.thread(event.pid, event.tid, thread.name);
  profile::StackId stack =
      interner_.intern(event.pid, processes_[event.pid].space, user.frames, sample.kernel_frames, thread.last_stack);
  if (sample.leaves_cpu) stack = interner_.off_cpu(stack);
  builder_.profile().samples.push_back(
      {event.time_ns - std::min(event.time_ns, options_.start_ns), thread.id, stack, user.ending, sample.count});
  tally_.samples += sample.count;
  if (sample.is_thinned) tally_.thinned += sample.count - 1;
  if (user.ending == Ending::complete) tally_.complete += sample.count;
  if (!sample.leaves_cpu) unsampled_.add_sample(sample.count);
}

}  // namespace unspool::collect
