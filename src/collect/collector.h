#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>

#include "collect/call_tracker.h"
#include "collect/crash_log.h"
#include "collect/late_frames.h"
#include "collect/managed_frames.h"
#include "collect/off_cpu_clock.h"
#include "collect/stack_interner.h"
#include "collect/unsampled_time.h"
#include "profile/builder.h"
#include "profile/sink.h"
#include "sources/event.h"
#include "target/unwinder.h"

namespace unspool::collect {

struct SampleCounts {
  uint64_t samples = 0;
  uint64_t complete = 0;
  uint64_t lost = 0;
  uint64_t thinned = 0;  // among the samples: those that another's stack stands for
  uint64_t unwind_ns = 0;
};

// Names the frames that have been added since its last call. The origins are by module id.
using NameFrames = std::function<void(profile::Builder&, std::span<const binary::Origin>)>;

struct CollectorOptions {
  uint64_t start_ns = 0;  // if 0, the time of the first sample
  binary::TablePreference tables = binary::TablePreference::dwarf_first;
  bool is_live = false;  // the sampled threads still run, so that their memory can be read
  NameFrames name_frames = [](profile::Builder&, std::span<const binary::Origin>) {};
  std::function<void(const sources::Sampled&, const target::Stack&)> on_user_stack;  // optional
  bool times_unwinding = false;
};

// Turns events into samples. It keeps each process's mappings and threads until they end, and unwinds each sample
// into a profile, which flush() hands to the sink.
class Collector {
 public:
  Collector(profile::Run run, profile::Sink& sink, CollectorOptions options);

  // In order of time. It may take what they hold.
  void add(std::span<sources::Event> events);

  // A sample of a thread that is blocked right now. What its copy lacks is read from the thread, and kept if that has
  // not run by then.
  void add_blocked_thread(sources::Event& event, profile::EventId id, const std::function<bool()>& has_not_run);

  // Ends the waits and calls that are under way.
  void finish(uint64_t end_ns);

  // After finish(): adds what the samples lack of this CPU time, under the frame [unsampled]. False if they lack none.
  bool add_unsampled(uint64_t end_ns, uint64_t used_ns);

  // The same for another event, which has occurred so often. Returns the weight that its samples have.
  uint64_t add_unsampled(uint64_t end_ns, sources::Weight counted);

  // Adds a note to the run for each reason that a module's tables or a runtime's frames were not read.
  void note_what_was_not_read();

  void name_new_frames() { options_.name_frames(builder_, origins()); }
  void flush();

  // After a flush: forgets all modules, frames, stacks and threads. Later samples get new ids, from 0.
  void clear_profile();

  profile::Builder& builder() { return builder_; }
  profile::Profile& profile() { return builder_.profile(); }
  std::span<const binary::Origin> origins() const { return interner_.origins(); }
  const SampleCounts& counts() const { return counts_; }
  const std::optional<CallTracker>& calls() const { return calls_; }
  CrashLog& crashes() { return crashes_; }
  uint64_t start_ns() const { return options_.start_ns; }
  uint64_t sampled_cpu_ns() const { return unsampled_.sampled_ns(); }
  size_t process_count() const { return processes_.size(); }

 private:
  struct Thread {
    std::string name = "[unknown]";
    profile::ThreadId id = profile::no_id;
    StackInterner::ThreadCache last_stack;
    OffCpuClock off_cpu;
    LateFrames::ThreadState late;
  };

  struct Process {
    target::AddressSpace space;
    std::string executable;
    std::string command;
    profile::ModuleId generated_code = profile::no_id;
    std::unordered_map<uint32_t, Thread> threads;
  };

  struct NumberedStack {
    profile::ThreadId thread = profile::no_id;
    profile::StackId stack = profile::no_id;
    profile::LabelKeyId key = 0;  // of its label, whose value is text
    uint32_t text = 0;
    Ending ending = Ending::complete;
  };

  void handle(sources::Event& event, sources::Sampled& sample);
  void handle(sources::Event& event, sources::Mapped& mapped);
  void handle(sources::Event& event, sources::Remapped& remapped);
  void handle(sources::Event& event, sources::Renamed& renamed);
  void handle(sources::Event& event, sources::CommandLine& command);
  void handle(sources::Event& event, sources::Forked& forked);
  void handle(sources::Event& event, sources::Exited& exited);
  void handle(sources::Event& event, sources::Switched& switched);
  void handle(sources::Event& event, sources::Waited& waited);
  void handle(sources::Event& event, sources::Totals& totals);
  void handle(sources::Event& event, sources::Held& held);
  void handle(sources::Event& event, sources::Lost& lost);
  void handle(sources::Event& event, sources::CpuUsed& used) { unsampled_.add_reading(event.time_ns, used.ns); }
  void handle(sources::Event& event, sources::CaughtUp& caught_up);
  void handle(sources::Event& /*event*/, const auto& /*handled_by_sources*/) {}

  Thread* find_thread(uint32_t pid, uint32_t tid);
  static void forget_program(Process& process);
  void end_wait(Thread& thread, uint64_t time_ns, std::optional<sources::Waited> lengths = std::nullopt);
  void add_unsampled_sample(uint64_t time_ns, sources::Weight weight);
  std::vector<profile::Label> labels_of(const sources::Sampled& sample);
  void add_crash(sources::Event& event);
  void add_numbered_stack(sources::Event& event);
  void add_sample(sources::Event& event, profile::EventId id);
  void prepare_readers(const sources::Event& event, Process& process) const;
  profile::Sample make_sample(sources::Event& event);
  const target::Stack& unwind(sources::Event& event, const Process& process, Thread& thread);

  profile::Sink& sink_;
  CollectorOptions options_;
  profile::Builder builder_;
  StackInterner interner_{builder_};
  target::Unwinder unwinder_{options_.tables};
  LateFrames late_frames_{unwinder_};
  std::optional<CallTracker> calls_;
  UnsampledTime unsampled_{options_.start_ns, profile().run.main_event().period};
  CrashLog crashes_{builder_};
  const sources::Event* next_copy_ = nullptr;  // during add(): the next event, if it has a stack copy
  SampleCounts counts_;
  RuntimeNotes runtime_notes_;
  std::vector<uint64_t> own_weights_ = std::vector<uint64_t>(profile().run.events.size());  // by event
  std::vector<NumberedStack> numbered_stacks_;
  std::unordered_map<uint32_t, Process> processes_;
  std::set<std::pair<uint32_t, uint32_t>> new_waits_;  // by process and thread; they may need frames from memory
};

}  // namespace unspool::collect
