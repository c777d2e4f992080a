#include "collect/thread_stacks.h"

#include <algorithm>
#include <map>
#include <set>
#include <thread>

#include "collect/deadlocks.h"
#include "collect/stack_interner.h"
#include "sources/engine.h"
#include "sources/live/stopped_thread.h"
#include "sources/live/thread_status.h"
#include "support/clock.h"
#include "support/failure.h"
#include "support/file.h"
#include "support/privilege.h"
#include "target/lost_frame_pointer.h"
#include "target/module_store.h"
#include "target/moved_code.h"
#include "target/runtimes/jit/code_reader.h"
#include "target/runtimes/process_runtimes.h"
#include "target/unwinder.h"

namespace unspool::collect {
namespace {

constexpr uint64_t first_copy_size = 128 << 10;
constexpr uint64_t largest_copy_size = 64 << 20;

// Stopping a thread interrupts its system call, so that comes last: a blocked thread is read through /proc, and a
// running one is sampled by a perf event where that is allowed.
class StackTaker {
 public:
  explicit StackTaker(pid_t pid) : pid_(pid) {
    const std::vector<target::MappingInfo> mappings = target::read_mappings(pid);
    for (const target::MappingInfo& mapping : mappings) {
      if (!mapping.executable) continue;
      const std::shared_ptr<target::Module> module = modules_.find(pid, mapping);
      space_.map({mapping.start, mapping.end, mapping.offset, module});
      if (module) continue;
      std::optional<target::Mapping> code = target::find_moved_code(pid, mapping, mappings, modules_);
      if (!code) code = target::find_unpacked_code(pid, mapping, mappings, modules_);
      if (code) space_.map(*code);
    }
    space_.generated_code = std::make_shared<target::jit::CodeReader>();
    space_.runtimes = std::make_shared<target::ProcessRuntimes>();
    if (space_.version() != 0) return;
    if (read_file(fmt::format("/proc/{}/maps", pid)) || (errno != EACCES && errno != EPERM))
      throw Failure("cannot read the memory map of process {}: it is a kernel thread, or has ended", pid);
    throw Failure("cannot read the memory map of process {}; another user's, or one that is not dumpable, needs {}",
                  pid, privilege_to_get("CAP_SYS_PTRACE"));
  }

  profile::ThreadStacks take(const NameFrames& name_frames) {
    for (const pid_t tid : target::list_threads(pid_)) {
      threads_[tid].name = target::read_thread_name(pid_, tid);
      if (!read_blocked(tid)) waiting_.insert(tid);
    }
    sample_with(sources::start_perf_engine);
    sample_with(sources::start_bpf_engine);  // slower to start, but it copies deep stacks whole
    for (const pid_t tid : waiting_) {
      if (!read_blocked(tid)) read_stopped(tid);
    }

    const auto pid = static_cast<uint32_t>(pid_);
    const std::map<pid_t, sources::MutexWait> waits = read_mutex_waits();
    profile::ThreadStacks result = {.pid = pid};
    std::vector<ThreadLocking> locking;
    profile::ModuleId generated_code = profile::no_id;
    for (const auto& [tid, thread] : threads_) {
      if (thread.stack.frames.empty() && target::has_ended(tid)) continue;
      StackInterner::ThreadCache none;
      builder_.add_sample({0, builder_.thread({pid, static_cast<uint32_t>(tid), thread.name}),
                           interner_.intern({pid, space_, generated_code}, thread.stack, {}, none),
                           thread.stack.ending});
      result.states.push_back(thread.state);
      if (is_32_bit(thread.stack)) result.states.back().system_call.clear();  // its calls have other numbers
      locking.push_back({waits.empty() ? 0 : sources::read_own_id(tid)});
      if (const auto wait = waits.find(tid); wait != waits.end()) locking.back().wait = wait->second;
    }
    name_frames(builder_, interner_.origins());
    result.profile = std::move(builder_.profile());
    find_deadlocks(locking, result);
    return result;
  }

 private:
  struct Thread {
    std::string name;
    target::Stack stack = {.ending = Ending::not_recorded};
    profile::ThreadState state;
    uint64_t futex = 0;  // that it waited on when its stack was read
  };

  static bool is_32_bit(const target::Stack& stack) {
    const target::Mapping* mapping = stack.frames.empty() ? nullptr : stack.frames[0].mapping;
    const target::Module* module = mapping != nullptr ? mapping->module.get() : nullptr;
    return module != nullptr && (module->is_unsupported || (module->binary && module->binary->machine() == EM_386));
  }

  std::map<pid_t, sources::MutexWait> read_mutex_waits() const {
    std::map<pid_t, uint64_t> futexes;
    for (const auto& [tid, thread] : threads_) {
      if (thread.futex != 0) futexes[tid] = thread.futex;
    }
    return sources::read_mutex_waits(pid_, futexes);
  }

  void set_running(pid_t tid) {
    threads_[tid].state = {};
    threads_[tid].futex = 0;
  }

  void prepare_readers(pid_t tid) const {
    space_.generated_code->set_sample(tid, now_ns());
    space_.runtimes->set_sample(space_, tid, now_ns());
  }

  // False if the sample lacks a part of the stack, or of a runtime's frames.
  bool unwind(pid_t tid, sources::Sampled& sample) {
    prepare_readers(tid);
    target::recover_frame_pointer(unwinder_, space_, sample.user);
    const target::Stack& stack = threads_[tid].stack = unwinder_.unwind(space_, sample.user, sample.listed);
    return stack.ending != Ending::stack_unreadable && !target::has_unread_frames(stack);
  }

  // False if the thread runs.
  bool read_blocked(pid_t tid) {
    for (const uint64_t size : {first_copy_size, largest_copy_size}) {
      const uint64_t switches = target::read_switch_count(tid);
      std::optional<sources::Sampled> sample = sources::sample_blocked_thread(pid_, tid, size);
      if (!sample) {
        set_running(tid);
        return target::has_ended(tid);
      }
      threads_[tid].state = {sources::read_blocked_state(tid),
                             sample->system_call != nullptr ? sample->system_call : ""};
      threads_[tid].futex = sample->futex;
      if (unwind(tid, *sample)) break;
      // The rest may be on another stack, which cannot change while the thread waits.
      const target::Stack& whole = unwinder_.unwind_at_standstill(space_, sample->user, tid);
      const bool has_waited = sources::is_still_blocked(pid_, tid, switches);
      if (has_waited) threads_[tid].stack = whole;
      if (has_waited || sample->user.stack.size < size) break;
    }
    const Thread& thread = threads_[tid];
    const bool is_sure =
        thread.stack.ending == Ending::complete &&
        std::ranges::count(thread.stack.frames, Method::frame_pointer, &target::StackFrame::method) == 0;
    if (is_sure || !sources::waits_in_restartable_call(pid_, tid)) return true;
    // A thread that has left its call meanwhile is in another frame. A stop may move its pc, but not its sp.
    const auto top = [&] { return thread.stack.frames.empty() ? 0 : thread.stack.frames[0].sp; };
    const uint64_t blocked_sp = top();
    read_stopped(tid);
    if (top() != blocked_sp) set_running(tid);
    if (thread.futex != 0) await_blocked(tid);
    return true;
  }

  // After a stop, a thread runs for a moment to restart its call. A deadlock would be missed meanwhile.
  void await_blocked(pid_t tid) const {
    const uint64_t end_ns = now_ns() + 100 * millisecond;
    while (!target::read_blocked_at(pid_, tid) && now_ns() < end_ns)
      std::this_thread::sleep_for(std::chrono::microseconds(100));
  }

  // The first stop lasts only for a copy of the stack. If that is too little, the second lasts for the whole walk.
  void read_stopped(pid_t tid) {
    std::optional<sources::Sampled> copy;
    sources::sample_stopped_thread(tid, first_copy_size, [&](sources::Sampled& sample) { copy = std::move(sample); });
    if (!copy || unwind(tid, *copy)) return;
    sources::sample_stopped_thread(tid, first_copy_size, [&](const sources::Sampled& sample) {
      prepare_readers(tid);
      threads_[tid].stack = unwinder_.unwind_at_standstill(space_, sample.user, tid);
    });
  }

  void sample_with(decltype(sources::start_perf_engine) start) {
    constexpr int most_rounds = 250;
    constexpr int most_cut_copies = 16;
    if (waiting_.empty()) return;
    std::unique_ptr<sources::Engine> engine;
    try {
      engine = start({sources::Scope::Kind::process, {pid_}}, {.frequency_hz = 999});
    } catch (const Failure&) {
      return;  // ptrace may still be allowed, and says so if it is not
    }
    for (const target::Mapping& mapping : space_.mappings()) {
      if (const std::optional<TickLayout> layout = target::tick_layout_of(mapping))
        engine->copy_at_ticks(pid_, *layout);
    }
    std::map<pid_t, int> cut_copies;
    std::set<pid_t> too_deep;
    for (int round = 0; round < most_rounds && !waiting_.empty(); ++round) {
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
      std::vector<sources::Event> events;
      engine->drain(events);
      for (sources::Event& event : events) {
        const auto tid = static_cast<pid_t>(event.tid);
        sources::Sampled* sample = std::get_if<sources::Sampled>(&event.what);
        if (sample == nullptr || !waiting_.contains(tid)) continue;
        if (sample->user.machine != 0 && unwind(tid, *sample)) {
          waiting_.erase(tid);
        } else if (++cut_copies[tid] == most_cut_copies) {
          too_deep.insert(waiting_.extract(tid));
        }
      }
      std::erase_if(waiting_, [this](pid_t tid) { return read_blocked(tid); });
    }
    waiting_.merge(too_deep);
  }

  pid_t pid_;
  target::ModuleStore modules_;
  target::AddressSpace space_;
  target::Unwinder unwinder_;
  std::map<pid_t, Thread> threads_;
  std::set<pid_t> waiting_;  // for a stack
  profile::Builder builder_;
  StackInterner interner_{builder_};
};

}  // namespace

profile::ThreadStacks take_thread_stacks(pid_t pid, const NameFrames& name_frames) {
  return StackTaker(target::require_process(pid)).take(name_frames);
}

}  // namespace unspool::collect
