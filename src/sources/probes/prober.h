#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "profile/run.h"
#include "sources/engine.h"
#include "sources/event.h"
#include "sources/probes/bpf/messages.h"
#include "sources/probes/gate.h"
#include "sources/probes/process_code.h"

namespace unspool::sources::probes {

struct Probe {
  const LoadedModule* module = nullptr;  // lasts only for the call that it is given to
  uint64_t address = 0;                  // in the process
  uint32_t function = 0;
  uint32_t roles = 0;
};

// What a prober can do in one process.
struct Capacity {
  size_t addresses = SIZE_MAX;
  bool can_hold = true;         // its threads wait at the gate
  bool removes_slowly = false;  // each probe adds some 100 ms to the end of the trace
};

// The address that Planner::probe_for_call() gives, or 0.
using FindCallSite = std::function<uint64_t(pid_t pid, uint64_t return_address, uint32_t function)>;

// A way to learn that a thread has reached an address. The kernel removes its probes when their descriptors close, so
// none outlasts us. For one thread at a time.
class Prober {
 public:
  virtual ~Prober() = default;

  virtual const char* name() const = 0;
  virtual Capacity capacity(pid_t pid) const = 0;

  // Sets up the gate for the scope, whose `processes` run now. Null if there can be none. Throws Failure.
  virtual Gate* open_gate(const Scope& scope, std::span<const pid_t> processes) = 0;

  // NAME=VALUE settings that a command needs for the gate.
  virtual std::vector<std::string> environment() const { return {}; }

  // Whether a process that has just forked or run exec is going to wait at the gate.
  virtual bool expects_hold(pid_t /*pid*/) const { return true; }

  // Takes the forks, execs and exits of threads, in order of time.
  virtual void follow(const Event& event) = 0;

  // Does its own part for a thread that waits. It may make the hold's reason and start more exact. Throws Failure.
  virtual void take_hold(Hold& hold, std::vector<Event>& events) = 0;

  // The thread has been held for this long, and is about to go on.
  virtual void discount(pid_t /*tid*/, uint64_t /*held_ns*/) {}

  // Makes these the process's probes, in all its threads. True if any is new. Throws Failure.
  virtual bool place(pid_t pid, std::span<const Probe> probes) = 0;

  // Answers a hold for a new return site, with its probe and perhaps that of its call, or with none if it can take
  // none. False if it has got none.
  virtual bool place_return(const Hold& /*hold*/, std::span<const Probe> /*probes*/) { return false; }

  // For a prober that probes return addresses by itself.
  virtual void find_call_sites_with(const FindCallSite& /*find*/) {}

  // See Engine::copy_at_ticks().
  virtual void copy_at_ticks(pid_t /*pid*/, const TickLayout& /*layout*/) const {}

  virtual void remove_process(pid_t pid) = 0;
  virtual void remove_all() = 0;

  virtual std::vector<int> descriptors() const = 0;
  virtual void drain(std::vector<Event>& events) = 0;

  // The descriptor of a BPF map with each task's CallCount, if it keeps one.
  virtual std::optional<int> call_counts() const { return std::nullopt; }

  // Adds the calls for which it gives no events.
  virtual void add_totals_to(std::vector<profile::TracedFunction>& /*functions*/) const {}

  // What the recording lacks.
  virtual std::set<std::string> notes() const { return {}; }
};

// Uprobes that run a BPF program. With a threshold, quicker calls are only counted, in the kernel. Throws Failure with
// what it needs.
std::unique_ptr<Prober> make_uprobes(uint64_t slower_than_ns, bool keeps_arguments);

// The compiled program, which the build embeds.
std::span<const uint8_t> bpf_object_bytes();

// The processor's breakpoints, as perf events. They need no privilege, but there are few. Throws Failure with what it
// needs; `uprobe_advice` says what uprobes would take.
std::unique_ptr<Prober> make_breakpoints(const std::string& uprobe_advice);

}  // namespace unspool::sources::probes
