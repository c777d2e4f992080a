#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "collect/call_ledger.h"
#include "collect/late_frames.h"
#include "collect/off_cpu_clock.h"
#include "collect/stack_interner.h"
#include "collect/unsampled_time.h"
#include "profile/builder.h"
#include "sources/event.h"
#include "sources/host.h"
#include "support/clock.h"
#include "target/unwinder.h"

namespace unspool::collect {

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
  binary::TablePreference tables = binary::TablePreference::dwarf_first;
  std::function<void(const sources::Event&, const target::Unwound&)>
      on_user_stack;            // optional; called for every sample
  bool may_miss_execs = false;  // as in a cgroup, which a live process can leave and come back to
};

// Replays events in the order of their times, keeps track of each process's mappings and threads, and unwinds each
// sample into the profile.
class Collector {
 public:
  Collector(profile::Builder& builder, sources::Host& host, CollectorOptions options)
      : builder_(builder),
        host_(host),
        options_(std::move(options)),
        interner_(builder),
        unwinder_(options_.tables),
        calls_(builder.profile(), [this](const sources::Event& event) { record(event, threads_[event.tid], true); }) {}

  // Events later than `complete_until` are held for the next call.
  void add(std::vector<sources::Event> events, uint64_t complete_until);
  void catch_up() { replay(complete_until_); }  // with all that is complete, however little
  void finish(uint64_t end_ns);

  // After finish(): adds what the samples lack of this CPU time, under the frame [unsampled]. False if they lack none.
  bool add_unsampled(uint64_t end_ns, uint64_t used_ns);
  uint64_t sampled_cpu_ns() const { return unsampled_.sampled_ns(); }

  // The file name of a process's program, or else the name of its thread.
  std::string_view program_of(uint32_t pid, uint32_t tid);

  const CallLedger& calls() const { return calls_; }
  const Tally& tally() const { return tally_; }
  std::span<const binary::Origin> origins() const { return interner_.origins(); }

 private:
  struct Process {
    target::AddressSpace space;
    std::shared_ptr<const target::Module> program;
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
    uint64_t stack_end = 0;                 // of the last copy that stopped early and yet was not cut
    bool has_exited = false;                // events on a whole CPU still see it for a moment
    bool in_exec = false;                   // its user registers may still be those of the old program
    std::vector<sources::Event> stackless;  // samples that wait to learn why they have no stack
    std::vector<sources::Event> chainless;  // samples that wait for their deferred chain, all with one cookie
  };

  void handle(sources::Event& /*event*/, std::monostate& /*nothing*/) {}
  void handle(sources::Event& event, sources::Sampled& sample);
  void handle(sources::Event& event, sources::DeferredChain& chain);
  void handle(sources::Event& event, sources::Mapped& mapped);
  void handle(sources::Event& event, sources::Renamed& renamed);
  void handle(sources::Event& event, sources::Forked& forked);
  void handle(sources::Event& event, sources::Exited& exited);
  void handle(sources::Event& event, sources::Switched& switched);
  void handle(sources::Event& event, sources::Held& held) { calls_.take_hold(event, held); }
  void handle(sources::Event& event, sources::Lost& lost);
  void handle(sources::Event& event, sources::Unwatched& unwatched);
  void handle(sources::Event& event, sources::CpuUsed& used) { unsampled_.add_reading(event.time_ns, used.ns); }

  void replay(uint64_t complete_until);
  void prefetch(const sources::Event& event);
  void start_process(uint32_t pid, const Process* parent = nullptr);
  void adopt(uint32_t pid);
  void adopt_changed_processes(const std::vector<sources::Event>& events);
  bool may_end_at_untouched_page(const sources::Event& event) const;
  void read_open_waits(uint64_t complete_until);
  void end_wait(Thread& thread, uint64_t time_ns);
  target::Unwound unwind(const sources::Event& event, const sources::Sampled& sample, Thread& thread);
  void release_stackless(Thread& thread, bool had_user_stack);
  void release_chainless(Thread& thread, const std::vector<uint64_t>& addresses);
  void take_sample(sources::Event& event, sources::Sampled& sample, Thread& thread);
  void record(const sources::Event& event, Thread& thread, bool has_user_stack);

  profile::Builder& builder_;
  sources::Host& host_;
  const CollectorOptions options_;
  StackInterner interner_;
  target::Unwinder unwinder_;
  LateFrames late_frames_{unwinder_};
  CallLedger calls_;
  UnsampledTime unsampled_{options_.start_ns, options_.period_ns};
  uint64_t complete_until_ = 0;
  uint64_t replayed_until_ = 0;
  uint64_t held_bytes_ = 0;
  std::unordered_set<uint32_t> new_waits_;                   // threads whose wait may need frames from their memory
  std::deque<std::pair<uint32_t, uint32_t>> lately_exited_;  // process and thread
  Tally tally_;
  std::vector<sources::Event> held_;
  std::vector<target::FoundFrame> programs_frames_;
  std::unordered_map<uint32_t, Process> processes_;
  std::unordered_map<uint32_t, Thread> threads_;
};

}  // namespace unspool::collect
