#pragma once

#include <sys/types.h>

#include <csignal>
#include <cstdint>
#include <set>
#include <span>
#include <vector>

#include "capture/event.h"
#include "profile/profile.h"
#include "trace/bpf/messages.h"
#include "trace/process_code.h"

namespace unspool::trace {

// What a probe sends its own thread in order to have it stopped at the gate. It is ignored by default, so one that
// arrives after the tracer has gone does no harm.
constexpr int gate_signal = SIGURG;

struct Probe {
  const LoadedModule* module = nullptr;  // lasts only for the call that it is given to
  uint64_t address = 0;                  // in the process
  uint32_t function = 0;
  uint32_t roles = 0;
};

inline size_t count_addresses(std::span<const Probe> probes) {
  std::set<uint64_t> addresses;
  for (const Probe& probe : probes) addresses.insert(probe.address);
  return addresses.size();
}

// A way to learn that a thread has reached an address. The kernel removes its probes when their descriptors close, so
// none outlasts us. For one thread at a time.
class Prober {
 public:
  virtual ~Prober() = default;

  virtual const char* name() const = 0;

  // How many addresses a process may have probed.
  virtual size_t capacity() const = 0;

  // From now on an entry may send the gate's signal too. A probe of the loader always does.
  virtual void use_gate() {}

  enum class Signal : uint8_t { not_ours, from_entry, from_loader };

  // For the gate's signal, which a thread is about to get.
  virtual Signal claim_signal(pid_t tid, const siginfo_t& origin) = 0;

  // Makes these the process's probes, in all its threads. True if any is new. Throws Failure.
  virtual bool place(pid_t pid, std::span<const Probe> probes) = 0;

  virtual void add_thread(pid_t /*pid*/, pid_t /*tid*/) {}
  virtual void remove_thread(pid_t /*pid*/, pid_t /*tid*/) {}
  virtual void remove_process(pid_t pid) = 0;
  virtual void remove_all() = 0;

  virtual std::vector<int> descriptors() const = 0;
  virtual void drain(std::vector<capture::Event>& events) = 0;

  // Adds the calls for which it gives no events.
  virtual void add_totals_to(std::vector<profile::TracedFunction>& /*functions*/) const {}
};

}  // namespace unspool::trace
