#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "capture/call_ledger.h"
#include "capture/event.h"
#include "capture/host.h"
#include "capture/late_frames.h"
#include "capture/off_cpu_clock.h"
#include "capture/stack_interner.h"
#include "capture/unsampled_time.h"
#include "process/unwinder.h"
#include "profile/builder.h"
#include "support/clock.h"

namespace unspool::capture {

struct Tally {
  uint64_t samples = 0;
  uint64_t complete = 0;
  uint64_t lost = 0;
  uint64_t thinned = 0;  // among the samples: those that another's stack stands for
  uint64_t unwind_ns = 0;
};

struct CollectorOptions {
  uint64_t start_ns = 0;
  uint64_t period_ns = 0;
  process::TablePreference tables = process::TablePreference::dwarf_first;
  std::function<void(const Event&, const process::Unwound&)> on_user_stack;  // optional; called for every sample
  bool may_miss_execs = false;  // as in a cgroup, which a live process can leave and come back to
};

// Replays events in the order of their times, keeps track of each process's mappings and threads, and unwinds each
// sample into the profile.
class Collector {
 public:
  Collector(profile::Builder& builder, Host& host, CollectorOptions options)
      : builder_(builder),
        host_(host),
        options_(std::move(options)),
        interner_(builder),
        unwinder_(options_.tables),
        calls_(builder.profile(), [this](const Event& event) { record(event, threads_[event.tid], true); }) {}

  // Events later than `complete_until` are held for the next call.
  void add(std::vector<Event> events, uint64_t complete_until);
  void catch_up() { replay(complete_until_); }  // with all that is complete, however little
  void finish(uint64_t end_ns);

  // After finish(): adds what the samples lack of this CPU time, under the frame [unsampled]. False if they lack none.
  bool add_unsampled(uint64_t end_ns, uint64_t used_ns);
  uint64_t sampled_cpu_ns() const { return unsampled_.sampled_ns(); }

  // The file name of a process's program, or else the name of its thread.
  std::string_view program_of(uint32_t pid, uint32_t tid);

  const CallLedger& calls() const { return calls_; }
  const Tally& tally() const { return tally_; }
  std::span<const process::Origin> origins() const { return interner_.origins(); }

 private:
  struct Process {
    process::AddressSpace space;
    const process::Module* program = nullptr;
    std::string adopted_as;  // the program that /proc named, if it had to be asked
    std::unordered_set<uint32_t> threads;
    bool is_stale = false;  // events of it may have been missed
  };

  struct Thread {
    std::string name = "[unknown]";
    profile::ThreadId id = profile::no_id;
    StackInterner::Memory last_stack;
    OffCpuClock off_cpu;
    LateFrames::Memory late;
    uint64_t stack_end = 0;        // of the last copy that stopped early and yet was not cut
    bool has_exited = false;       // events on a whole CPU still see it for a moment
    bool in_exec = false;          // its user registers may still be those of the old program
    std::vector<Event> stackless;  // samples that wait to learn why they have no stack
    std::vector<Event> chainless;  // samples that wait for their deferred chain, all with one cookie
  };

  void handle(Event& /*event*/, std::monostate& /*nothing*/) {}
  void handle(Event& event, Sampled& sample);
  void handle(Event& event, DeferredChain& chain);
  void handle(Event& event, Mapped& mapped);
  void handle(Event& event, Renamed& renamed);
  void handle(Event& event, Forked& forked);
  void handle(Event& event, Exited& exited);
  void handle(Event& event, Switched& switched);
  void handle(Event& event, Held& held) { calls_.take_hold(event, held); }
  void handle(Event& event, Lost& lost);
  void handle(Event& event, Unwatched& unwatched);
  void handle(Event& event, CpuUsed& used) { unsampled_.add_reading(event.time_ns, used.ns); }

  void replay(uint64_t complete_until);
  void prefetch(const Event& event);
  void start_process(uint32_t pid, const Process* parent = nullptr);
  void adopt(uint32_t pid);
  void adopt_changed_processes(const std::vector<Event>& events);
  bool may_end_at_untouched_page(const Event& event) const;
  void read_open_waits(uint64_t complete_until);
  void end_wait(Thread& thread, uint64_t time_ns);
  process::Unwound unwind(const Event& event, const Sampled& sample, Thread& thread);
  void release_stackless(Thread& thread, bool had_user_stack);
  void release_chainless(Thread& thread, const std::vector<uint64_t>& addresses);
  void take_sample(Event& event, Sampled& sample, Thread& thread);
  void record(const Event& event, Thread& thread, bool has_user_stack);

  profile::Builder& builder_;
  Host& host_;
  const CollectorOptions options_;
  StackInterner interner_;
  process::Unwinder unwinder_;
  LateFrames late_frames_{unwinder_};
  CallLedger calls_;
  UnsampledTime unsampled_{options_.start_ns, options_.period_ns};
  uint64_t complete_until_ = 0;
  uint64_t replayed_until_ = 0;
  uint64_t held_bytes_ = 0;
  std::unordered_set<uint32_t> new_waits_;                   // threads whose wait may need frames from their memory
  std::deque<std::pair<uint32_t, uint32_t>> lately_exited_;  // process and thread
  Tally tally_;
  std::vector<Event> held_;
  std::vector<process::FoundFrame> programs_frames_;
  std::unordered_map<uint32_t, Process> processes_;
  std::unordered_map<uint32_t, Thread> threads_;
};

}  // namespace unspool::capture
