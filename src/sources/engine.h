#pragma once

#include <fmt/core.h>
#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "binary/table_preference.h"
#include "profile/run.h"
#include "sources/event.h"

namespace unspool::sources {

// What to sample.
struct Scope {
  enum class Kind : uint8_t {
    command,  // our own child, held just before its exec, and whatever it starts
    process,  // running processes, their descendants, and whatever they start
    cgroup,
    machine,
  };

  Kind kind = Kind::command;
  std::vector<pid_t> pids;  // the command, or the processes that were named
  std::string path;         // the cgroup's folder, or the command's program as it was given

  pid_t first_pid() const { return pids.front(); }
};

struct SamplingOptions {
  std::string engine = "auto";
  uint32_t frequency_hz = 0;  // 0 for no ticks, but every switch of threads
  bool off_cpu = false;
  std::vector<std::string> events;  // as the user has spelled them; if there are none, CPU time
  uint64_t period = 0;              // of those events, if the user has given one
  bool has_chosen_frequency = false;
  std::optional<uint64_t> heap_interval;  // for a heap profile: the mean bytes between samples, or 0 for every call
  binary::TablePreference tables = binary::TablePreference::dwarf_first;
  bool by_frame_pointers = false;  // the kernel walks them, and copies only the top of the stack
  bool is_continuous = false;      // for an agent: small buffers, no idle CPUs, and each sample's cgroup
};

// A source of events. Its constructor starts the capture, or throws Failure with the cause and the cure.
class Engine {
 public:
  virtual ~Engine() = default;

  // NAME=VALUE settings that a command must start with.
  virtual std::vector<std::string> environment() const { return {}; }

  // Once the target runs, this waits for whatever may still show that the capture is pointless, and then throws.
  virtual void await_start() {}

  // Descriptors that become readable when a drain is due. A drain may add to them.
  virtual std::vector<int> descriptors() const = 0;

  // Appends what has arrived, in any order, with times by the clock of now_ns(). It must never wait.
  virtual void drain(std::vector<Event>& events) = 0;

  // Whether its target waits while it is not drained. None of its events may then be dropped.
  virtual bool holds_target() const { return false; }

  // Has these words copied with each later sample of the process's program, if the engine can. Any thread may call it.
  virtual void copy_at_ticks(pid_t /*pid*/, const TickLayout& /*layout*/) {}

  // Whether a process has been started that the events have not told of yet.
  virtual bool expects_new_process() const { return false; }

  // Ends the capture. One more drain gives the rest.
  virtual void stop() = 0;

  // The CPU time that the sampled threads have used, if the engine can tell.
  virtual std::optional<uint64_t> cpu_ns() const { return std::nullopt; }

  // Where that cannot be told: the CPU time that it knows to have no samples.
  virtual uint64_t missed_ns() const { return 0; }

  // For each event of -e: how often it has occurred, with a sample or without, or 0 if the engine cannot tell.
  virtual std::vector<Weight> counted() const { return {}; }

  // Why its samples may add up to less than the CPU time used.
  virtual std::string blind_spots() const {
    return "threads that ended within a sampling period, the end of each process, and ticks that the kernel skipped";
  }

  // Fills in the engine, the events and what the profile lacks.
  virtual void describe(profile::Run& run) const = 0;

  // For an engine that traces calls: its functions so far, with the totals of those calls that it gives no events for.
  // Any thread may ask.
  virtual std::optional<profile::Trace> trace() const { return std::nullopt; }
};

template <class... Args>
void add_note(profile::Run& run, fmt::format_string<Args...> format, Args&&... args) {
  run.notes.push_back(fmt::format(format, std::forward<Args>(args)...));
}

// Samples with perf events alone: the kernel copies the registers and up to 64 KB of stack at each tick.
std::unique_ptr<Engine> start_perf_engine(const Scope& scope, const SamplingOptions& options);

// The same events, with a BPF program that copies exactly the used stack instead.
std::unique_ptr<Engine> start_bpf_engine(const Scope& scope, const SamplingOptions& options);

// Needs no privilege: a sampler, preloaded into the command, unwinds each thread from a timer on its CPU time.
std::unique_ptr<Engine> start_signal_engine(const Scope& scope, const SamplingOptions& options);

// Needs no privilege either: a library, preloaded into the command, reports calls of its allocator.
std::unique_ptr<Engine> start_heap_engine(const Scope& scope, const SamplingOptions& options);

// The engine that was asked for or, for "auto", the best that is allowed, with a line on standard error to say which.
std::unique_ptr<Engine> start_engine(const Scope& scope, const SamplingOptions& options);

}  // namespace unspool::sources
