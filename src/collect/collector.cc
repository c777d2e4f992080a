#include "collect/collector.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <map>

#include "support/clock.h"
#include "target/lost_frame_pointer.h"
#include "target/runtimes/jit/code_reader.h"
#include "target/runtimes/process_runtimes.h"
#include "target/tail_callers.h"

namespace unspool::collect {
namespace {

using sources::Event;
using sources::Sampled;
using sources::StackSource;

bool has_stack_copy(const Event& event) {
  const auto* sample = std::get_if<Sampled>(&event.what);
  return sample != nullptr && sample->has_stack_copy();
}

// Any other event may change what a stack copy means, or ends a batch.
bool is_routine(const Event& event) {
  return std::holds_alternative<Sampled>(event.what) || std::holds_alternative<sources::Switched>(event.what) ||
         std::holds_alternative<sources::Held>(event.what);
}

// With a null total it reads no clock.
class Stopwatch {
 public:
  explicit Stopwatch(uint64_t* total_ns) : total_ns_(total_ns), start_ns_(total_ns != nullptr ? now_ns() : 0) {}
  Stopwatch(const Stopwatch&) = delete;
  Stopwatch& operator=(const Stopwatch&) = delete;
  ~Stopwatch() {
    if (total_ns_ != nullptr) *total_ns_ += now_ns() - start_ns_;
  }

 private:
  uint64_t* total_ns_;
  uint64_t start_ns_;
};

}  // namespace

Collector::Collector(profile::Run run, profile::Sink& sink, CollectorOptions options)
    : sink_(sink), options_(std::move(options)), builder_({.run = std::move(run)}) {
  if (profile().run.trace) {
    calls_.emplace(profile().run, builder_, [this](Event& event) { return make_sample(event); });
  }
}

void Collector::add(std::span<Event> events) {
  {
    const Stopwatch watch(options_.times_unwinding ? &counts_.unwind_ns : nullptr);
    unwinder_.expect(std::ranges::count_if(events, has_stack_copy));
  }
  for (size_t i = 0; i < events.size(); ++i) {
    next_copy_ = i + 1 < events.size() && has_stack_copy(events[i + 1]) ? &events[i + 1] : nullptr;
    if (calls_ && !is_routine(events[i])) calls_->unwind_samples();
    std::visit([&](auto& what) { handle(events[i], what); }, events[i].what);
  }
}

void Collector::add_blocked_thread(Event& event, profile::EventId id, const std::function<bool()>& has_not_run) {
  if (auto& sample = std::get<Sampled>(event.what); sample.has_stack_copy()) {
    Process& process = processes_[event.pid];
    prepare_readers(event, process);
    target::recover_frame_pointer(unwinder_, process.space, sample.user);
    LateFrames::ThreadState late;
    late_frames_.read_wait(process.space, event, late);
    if (!late.wait_stack.frames.empty() && has_not_run()) {
      sample.source = StackSource::walked;
      sample.listed = std::move(late.wait_stack);
    }
  }
  add_sample(event, id);
}

void Collector::finish(uint64_t end_ns) {
  if (calls_) calls_->finish();
  for (auto& [pid, process] : processes_) {
    for (auto& [tid, thread] : process.threads) end_wait(thread, end_ns);
  }
}

bool Collector::add_unsampled(uint64_t end_ns, uint64_t used_ns) {
  const std::vector<UnsampledTime::Slice> slices = unsampled_.finish(end_ns, used_ns);
  for (const auto& [time_ns, periods] : slices)
    add_unsampled_sample(time_ns, {0, periods * profile().run.main_event().period});
  return !slices.empty();
}

uint64_t Collector::add_unsampled(uint64_t end_ns, sources::Weight counted) {
  const uint64_t sampled = own_weights_[counted.event];
  const uint64_t period = std::max<uint64_t>(profile().run.events[counted.event].period, 1);
  if (counted.weight >= sampled + period)
    add_unsampled_sample(end_ns, {counted.event, (counted.weight - sampled) / period * period});
  return sampled;
}

void Collector::add_unsampled_sample(uint64_t time_ns, sources::Weight weight) {
  builder_.add_sample({.time_ns = time_ns - options_.start_ns,
                       .thread = builder_.thread({.name = unsampled_name}),
                       .stack = interner_.unsampled(),
                       .event = weight.event,
                       .count = 0,
                       .weight = weight.weight});
}

// A newer toolchain than we know may have built every file of a system, so files share a note.
void Collector::note_what_was_not_read() {
  std::map<std::string, std::vector<std::string>> paths_by_reason;
  for (size_t module = 0; module < origins().size(); ++module) {
    if (!origins()[module].binary) continue;
    for (const std::string& reason : origins()[module].binary->why_tables_are_ignored()) {
      paths_by_reason[reason].push_back(profile().modules[module].path);
    }
  }
  for (const auto& [reason, paths] : paths_by_reason) {
    const std::string others = paths.size() > 1 ? fmt::format(" and {} more", paths.size() - 1) : "";
    profile().run.notes.push_back(fmt::format("In {}{}, {}.", paths[0], others, reason));
  }
  std::ranges::move(runtime_notes_.notes(counts_.samples), std::back_inserter(profile().run.notes));
}

void Collector::flush() {
  name_new_frames();
  sink_.flush(profile());
  for (auto& [pid, process] : processes_) {
    if (process.space.generated_code)
      process.space.generated_code->forget_before(now_ns() - std::min(now_ns(), 2 * second));
  }
}

void Collector::clear_profile() {
  builder_ = profile::Builder({.run = std::move(profile().run)});
  interner_.clear();
  for (auto& [pid, process] : processes_) {
    process.generated_code = profile::no_id;
    for (auto& [tid, thread] : process.threads) {
      thread.id = profile::no_id;
      thread.last_stack = {};
    }
  }
}

Collector::Thread* Collector::find_thread(uint32_t pid, uint32_t tid) {
  const auto process = processes_.find(pid);
  if (process == processes_.end()) return nullptr;
  const auto thread = process->second.threads.find(tid);
  return thread != process->second.threads.end() ? &thread->second : nullptr;
}

void Collector::forget_program(Process& process) {
  process = {.command = std::move(process.command), .threads = std::move(process.threads)};
  for (auto& [tid, thread] : process.threads) {
    thread.id = profile::no_id;
    thread.late = {};
  }
}

void Collector::handle(Event& event, Sampled& sample) {
  if (options_.start_ns == 0) options_.start_ns = event.time_ns;
  if (sample.fault) return add_crash(event);
  if (calls_) return sample.probe ? calls_->take_hit(event) : calls_->take_sample(event);
  if (sample.stack_number != 0) return add_numbered_stack(event);
  if (!sample.leaves_cpu && !sample.weights.empty()) return add_sample(event, 0);
  Process& process = processes_[event.pid];
  Thread& thread = process.threads[event.tid];
  end_wait(thread, event.time_ns);  // no other event may end one that began before the recording
  if (!sample.leaves_cpu) {
    unsampled_.add_sample(sample.count);
    return add_sample(event, 0);
  }
  thread.late.wait_stack.frames.clear();
  if (sample.source == StackSource::copy) {
    prepare_readers(event, process);
    target::recover_frame_pointer(unwinder_, process.space, sample.user);
    // The wait may prove too short to be unwound, and objects are copied only once.
    if (!sample.user.tick.objects.empty()) unwinder_.unwind(process.space, sample.user);
    if (options_.is_live) new_waits_.emplace(event.pid, event.tid);
  }
  thread.off_cpu.leave(std::move(event));
}

void Collector::handle(Event& event, sources::Mapped& mapped) {
  const target::MappingInfo& info = mapped.mapping;
  if (!info.executable) return;
  Process& process = processes_[event.pid];
  if (mapped.fills_gap && process.space.find(info.start) != nullptr && process.space.find(info.end - 1) != nullptr)
    return;
  process.space.map({info.start, info.end, info.offset, mapped.module, mapped.is_hidden});

  // A program is mapped before its loader, and below it. A sample from within exec may come first.
  const auto& module = mapped.module;
  if (!process.executable.empty() || !module || (module->binary && module->binary->program_entry() == 0)) return;
  process.executable = module->path;
  for (const auto& [tid, thread] : process.threads) {
    if (thread.id != profile::no_id) profile().threads[thread.id].executable = module->path;
  }
}

void Collector::handle(Event& event, sources::Remapped& /*remapped*/) { forget_program(processes_[event.pid]); }

void Collector::handle(Event& event, sources::Renamed& renamed) {
  Process& process = processes_[event.pid];
  if (renamed.by_exec) {
    forget_program(process);
    process.command.clear();
    if (calls_) calls_->end_program(event.pid);
  }
  Thread& thread = process.threads[event.tid];
  thread.name = std::move(renamed.name);
  thread.id = profile::no_id;
}

// It may follow the sample that it was read for.
void Collector::handle(Event& event, sources::CommandLine& command) {
  const auto process = processes_.find(event.pid);
  if (process == processes_.end()) return;
  process->second.command = command.text;
  for (const auto& [tid, thread] : process->second.threads) {
    if (thread.id != profile::no_id) profile().threads[thread.id].command = command.text;
  }
}

void Collector::handle(Event& event, sources::Forked& forked) {
  const Thread* creator = find_thread(forked.parent_pid, forked.parent_tid);
  Thread thread = creator != nullptr ? Thread{creator->name} : Thread();
  if (event.pid != forked.parent_pid) {
    crashes_.forget(event.pid);
    const auto parent = processes_.find(forked.parent_pid);
    processes_[event.pid] = parent != processes_.end()
                                ? Process{parent->second.space, parent->second.executable, parent->second.command}
                                : Process();
    processes_[event.pid].space.generated_code.reset();
    processes_[event.pid].space.runtimes.reset();
  }
  processes_[event.pid].threads[event.tid] = std::move(thread);
}

void Collector::handle(Event& event, sources::Exited& /*exited*/) {
  const auto process = processes_.find(event.pid);
  if (process == processes_.end()) return;
  if (Thread* thread = find_thread(event.pid, event.tid)) end_wait(*thread, event.time_ns);
  if (process->second.threads.erase(event.tid) > 0 && calls_) calls_->end_thread(event.tid);
  if (!process->second.threads.empty()) return;
  if (calls_) calls_->end_program(event.pid);
  processes_.erase(process);
}

void Collector::handle(Event& event, sources::Switched& switched) {
  if (calls_) return calls_->take_switch(event, switched);
  Thread* thread = find_thread(event.pid, event.tid);
  if (thread == nullptr) return;
  if (switched != sources::Switched::in) return thread->off_cpu.set_state(switched);
  end_wait(*thread, event.time_ns);
}

void Collector::handle(Event& event, sources::Waited& waited) {
  if (Thread* thread = find_thread(event.pid, event.tid)) end_wait(*thread, event.time_ns, waited);
}

void Collector::add_crash(Event& event) {
  auto& sampled = std::get<Sampled>(event.what);
  sampled.count = 0;  // it is none of the engine's samples
  crashes_.add(make_sample(event), sampled.fault.value());
}

void Collector::add_numbered_stack(Event& event) {
  auto& sampled = std::get<Sampled>(event.what);
  sampled.count = 0;
  const profile::Sample sample = make_sample(event);
  const profile::Label label = builder_.label(profile::allocator_label.name, sampled.allocator);
  if (sampled.stack_number >= numbered_stacks_.size()) numbered_stacks_.resize(sampled.stack_number + 1);
  numbered_stacks_[sampled.stack_number] = {sample.thread, sample.stack, label.key, static_cast<uint32_t>(label.value),
                                            sample.ending};
}

void Collector::handle(Event& /*event*/, sources::Totals& totals) {
  const auto since_start = [&](uint64_t time_ns) { return time_ns - std::min(time_ns, options_.start_ns); };
  const auto add = [&](std::span<const sources::Totals::Row> rows, std::vector<profile::Sample>& samples) {
    for (const auto& [number, id, time_ns, count, weight] : rows) {
      const auto& [thread, stack, key, text, ending] = numbered_stacks_.at(number);
      samples.push_back({since_start(time_ns), thread, stack, ending, 1, id,
                         static_cast<uint32_t>(profile().labels.size()), count, weight});
      profile().labels.push_back({key, text});
    }
  };
  add(totals.rows, profile().samples);
  if (totals.provisional) add(*totals.provisional, profile().provisional.emplace());
  for (const sources::Totals::Row& row : totals.rows) {
    counts_.samples += row.count;
    if (numbered_stacks_[row.stack_number].ending == Ending::complete) counts_.complete += row.count;
  }
  if (!totals.memory) return;
  totals.memory->time_ns = since_start(totals.memory->time_ns);
  profile().run.memory.push_back(*totals.memory);
}

void Collector::handle(Event& event, sources::Held& held) {
  if (calls_) calls_->take_hold(event, held);
}

void Collector::handle(Event& /*event*/, sources::Lost& lost) {
  counts_.lost += lost.count;
  if (calls_) calls_->take_loss();
}

// Reads what the stacks of blocked threads lack. Short waits are left alone: they would be over before the reading.
void Collector::handle(Event& event, sources::CaughtUp& /*caught_up*/) {
  std::erase_if(new_waits_, [&](const auto& ids) {
    Thread* thread = find_thread(ids.first, ids.second);
    const Event* wait = thread != nullptr ? thread->off_cpu.wait() : nullptr;
    if (wait == nullptr || !has_stack_copy(*wait)) return true;
    if (wait->time_ns + 2 * millisecond > event.time_ns) return false;
    prepare_readers(*wait, processes_[wait->pid]);
    late_frames_.read_wait(processes_[wait->pid].space, *wait, thread->late);
    return true;
  });
}

void Collector::end_wait(Thread& thread, uint64_t time_ns, std::optional<sources::Waited> lengths) {
  const std::vector<profile::Event>& events = profile().run.events;
  const auto blocked = std::ranges::find_if(events, &profile::Event::is_wait);
  if (blocked == events.end()) return;
  std::optional<target::Stack> late = LateFrames::take_wait(thread.late, time_ns);
  std::optional<OffCpuClock::Wait> wait = thread.off_cpu.resume(time_ns, lengths, options_.start_ns, blocked->period);
  if (!wait) return;
  auto& sample = std::get<Sampled>(wait->sample.what);
  if (late) {
    sample.source = StackSource::walked;
    sample.listed = std::move(*late);
  }
  const auto runnable = std::ranges::find_if(events, &profile::Event::is_runnable);
  for (const auto& [event, part] : {std::pair(blocked, wait->blocked), std::pair(runnable, wait->runnable)}) {
    if (event == events.end() || part.periods == 0) continue;
    wait->sample.time_ns = part.start_ns;
    sample.count = part.periods;
    add_sample(wait->sample, static_cast<profile::EventId>(event - events.begin()));
  }
}

std::vector<profile::Label> Collector::labels_of(const Sampled& sample) {
  std::vector<profile::Label> labels;
  if (sample.cgroup_id != 0) labels.push_back(builder_.label(profile::cgroup_label, sample.cgroup_id));
  if (sample.system_call != nullptr)
    labels.push_back(builder_.label(profile::system_call_label.name, sample.system_call));
  if (sample.futex != 0)
    labels.push_back(builder_.label(profile::futex_label.name, fmt::format("{:#x}", sample.futex)));
  if (sample.waiter_pid != 0) labels.push_back(builder_.label(profile::waiter_label, sample.waiter_pid));
  return labels;
}

// `id` serves unless the sample has weights of its own.
void Collector::add_sample(Event& event, profile::EventId id) {
  const auto& sampled = std::get<Sampled>(event.what);
  profile::Sample sample = make_sample(event);
  const std::vector<profile::Label> labels = labels_of(sampled);
  const std::array usual = {sources::Weight{id, sampled.count * profile().run.events[id].period}};
  for (const sources::Weight& weight :
       sampled.weights.empty() ? std::span<const sources::Weight>(usual) : sampled.weights) {
    sample.event = weight.event;
    sample.weight = weight.weight;
    builder_.add_sample(sample, labels);
    if (weight.event < own_weights_.size()) own_weights_[weight.event] += weight.weight;
  }
}

// Any thread that lives can read the process's memory, but the sampled one may be gone, and the main one too.
void Collector::prepare_readers(const Event& event, Process& process) const {
  target::AddressSpace& space = process.space;
  const auto thread = static_cast<pid_t>(process.threads.contains(event.pid) ? event.pid : event.tid);
  if (options_.is_live) {
    if (!space.runtimes) space.runtimes = std::make_shared<target::ProcessRuntimes>();
    space.runtimes->set_sample(space, thread, event.time_ns);
  }
  if (!space.has_anonymous_code()) return;
  if (!space.generated_code) space.generated_code = std::make_shared<target::jit::CodeReader>();
  space.generated_code->set_sample(options_.is_live ? thread : 0, event.time_ns);
}

profile::Sample Collector::make_sample(Event& event) {
  const auto& sample = std::get<Sampled>(event.what);
  Process& process = processes_[event.pid];
  Thread& thread = process.threads[event.tid];
  prepare_readers(event, process);
  const target::Stack& user = unwind(event, process, thread);
  if (options_.on_user_stack) options_.on_user_stack(sample, user);

  if (process.space.runtimes && !process.space.runtimes->empty()) runtime_notes_.add(user, sample.count);
  counts_.samples += sample.count;
  if (sample.is_thinned) counts_.thinned += sample.count - 1;
  if (user.ending == Ending::complete) counts_.complete += sample.count;
  if (thread.id == profile::no_id)
    thread.id = builder_.thread({event.pid, event.tid, thread.name, process.executable, process.command});
  return {.time_ns = event.time_ns - std::min(event.time_ns, options_.start_ns),
          .thread = thread.id,
          .stack = interner_.intern({event.pid, process.space, process.generated_code}, user, sample.kernel_frames,
                                    thread.last_stack),
          .ending = user.ending,
          .count = sample.count};
}

// The result lasts until the next call.
const target::Stack& Collector::unwind(Event& event, const Process& process, Thread& thread) {
  static const target::Stack no_frames;
  auto& sample = std::get<Sampled>(event.what);
  if (sample.source == StackSource::none) return no_frames;
  if (sample.source == StackSource::walked) {
    sample.listed.find_mappings(process.space);
    if (process.space.generated_code) process.space.generated_code->update(process.space);  // for its names
    target::Unwinder::add_runtime_frames(process.space, sample.user, sample.listed);
    return sample.listed;
  }
  const Stopwatch watch(options_.times_unwinding ? &counts_.unwind_ns : nullptr);
  if (const Event* next = std::exchange(next_copy_, nullptr))
    unwinder_.prefetch(next->pid == event.pid ? process.space : processes_[next->pid].space,
                       std::get<Sampled>(next->what).user);
  if (sample.source != StackSource::copy)
    return unwinder_.follow_chain(process.space, sample.user, sample.source, sample.listed);
  const target::Stack& stack = unwinder_.unwind(process.space, sample.user, sample.listed);
  if (sample.futex != 0 &&
      !sample.weights.empty()) {  // a function that holds a lock often ends with the call that frees it
    sample.listed = stack;
    target::add_tail_callers(process.space, sample.listed);
    return sample.listed;
  }
  if (stack.ending != Ending::stack_unreadable || !options_.is_live) return stack;
  if (sample.copy_stopped_early && sample.has_stack_copy()) map_untouched_pages(event);
  const target::Stack* whole = late_frames_.add_entry_frames(process.space, event, stack, thread.late);
  return whole != nullptr ? *whole : stack;
}

}  // namespace unspool::collect
