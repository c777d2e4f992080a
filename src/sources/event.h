#pragma once

// What sources report, in terms that do not depend on the source.

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "profile/run.h"
#include "target/module.h"
#include "target/procfs.h"
#include "target/snapshot.h"
#include "target/stack.h"

namespace unspool::sources {

using target::StackSource;

// A thread has reached a traced function's probe. Only an entry comes with a stack.
struct ProbeHit {
  uint32_t function = 0;
  uint32_t roles = 0;  // of sources/probes/probe_roles.h
  uint64_t sp = 0;
  uint64_t return_address = 0;
  uint64_t duration_ns = 0;     // of a whole call that is reported at its end, as an entry and an exit
  uint64_t goroutine = 0;       // the address of its g, in Go's code
  uint64_t registers_hash = 0;  // if it is not 0, the hit may come twice, and has the same hash then
  uint64_t held_ns = 0;         // that `duration_ns` leaves out
  uint64_t result = 0;          // the register of the return value
};

// The kernel has taken a sample because traced calls were open.
struct OpenCalls {
  uint64_t goroutine = 0;  // whose they are; 0 for the thread's
  uint64_t since_ns = 0;   // when it last had none
};

// A signal that ends its process.
struct Fault {
  int signal = 0;
  int code = 0;          // as si_code
  uint64_t address = 0;  // as si_addr, which only some codes have
};

struct Weight {
  profile::EventId event = 0;
  uint64_t weight = 0;
};

struct Sampled {
  bool in_kernel = false;
  bool leaves_cpu = false;          // taken at a context switch, not at a tick
  bool is_thinned = false;          // its count includes samples that the recorder had no time for
  bool is_top_only = false;         // of a huge stack at a context switch: see OffCpuClock
  bool copy_stopped_early = false;  // at the end of the stack, or at a page that was never touched
  StackSource source = StackSource::copy;
  uint64_t count = 1;                   // of the samples that it stands for
  std::vector<Weight> weights;          // if empty, it weighs `count` periods of the run's main event
  uint64_t cgroup_id = 0;               // if the engine reports it
  std::vector<uint64_t> kernel_frames;  // the pc, then return addresses
  target::Snapshot user;                // a call chain needs only its machine and pc; more mends the chain's top
  std::unique_ptr<uint8_t[]> stack_storage;
  target::Stack listed;  // the frames that came with it
  std::optional<ProbeHit> probe;
  std::optional<OpenCalls> open_calls;
  const char* system_call = nullptr;  // the name of the one that it waits in, if that is known
  uint64_t futex = 0;                 // that it waits on, or wakes
  uint32_t waiter_pid = 0;            // if it wakes a futex of another process
  const char* allocator = nullptr;
  uint32_t stack_number = 0;   // if not 0, this is no sample, but the stack that later Totals mean by that number
  uint64_t chain_cookie = 0;   // if not 0, `listed` follows in a DeferredChain
  uint64_t file_position = 0;  // of its record in a perf.data
  std::optional<Fault> fault;  // if set, this is no tick, but the stack of a crash

  bool has_stack_copy() const { return source == StackSource::copy && !user.stack.empty(); }
  uint64_t stack_bytes() const {
    return user.stack_size() + std::span(listed.frames).size_bytes() + std::span(user.tick.frames).size_bytes();
  }

  // Copies the stack out of the buffer that it was parsed from.
  void keep_stack() {
    stack_storage = std::make_unique_for_overwrite<uint8_t[]>(user.stack_size());
    uint8_t* next = stack_storage.get();
    const auto keep = [&](Region& part) {
      const uint8_t* bytes = std::exchange(part.data, next);
      next = std::copy_n(bytes, part.size, next);
    };
    keep(user.stack);
    std::ranges::for_each(user.more_stack, keep);
    std::ranges::for_each(user.tick.objects, keep);
  }
};

// What the kernel found on its way back to user mode, for the thread's samples with this cookie. SampleRepair takes it.
struct DeferredChain {
  uint64_t cookie = 0;
  target::Stack listed;
};

struct Mapped {
  target::MappingInfo mapping;
  std::shared_ptr<target::Module> module;  // null for anonymous memory, and until the file has been looked for
  bool is_hidden = false;                  // the code is ours, and its frames are no part of the program's stacks
  bool fills_gap = false;                  // it was read after its time, so it counts only where nothing else is known
};

// The process's mappings are out of date, and all of them follow.
struct Remapped {};

struct Renamed {
  std::string name;
  bool by_exec = false;
};

// The process's command line, which holds until its next exec.
struct CommandLine {
  std::string text;
};

// A new thread or process.
struct Forked {
  uint32_t parent_pid = 0;
  uint32_t parent_tid = 0;
};

// Of one thread.
struct Exited {};

enum class Switched : uint8_t { in, blocked, preempted };

// The thread runs again, after the wait of its last sample that left the CPU. It stands for Switched::in.
struct Waited {
  uint64_t blocked_ns = 0;  // these may include earlier waits that had no sample
  uint64_t runnable_ns = 0;
};

// Samples that a source has added up itself.
struct Totals {
  struct Row {
    uint32_t stack_number = 0;
    profile::EventId event = 0;
    uint64_t time_ns = 0;
    uint64_t count = 0;
    uint64_t weight = 0;
  };

  std::vector<Row> rows;
  std::optional<std::vector<Row>> provisional;  // in place of the earlier such rows
  std::optional<profile::MemoryLevel> memory;
};

// The tracer has made the thread wait, and lets it go on now.
struct Held {
  uint64_t since_ns = 0;
  bool is_routine = false;  // it happens at every call, and so is part of the overhead
  bool is_at_hit = false;   // the thread is still at the probe of its last hit
};

// If its event has a time, that lies between the last sample from before the loss and the first from after it.
struct Lost {
  uint64_t count = 0;
};

// Records were lost, or a CPU has run without events, so any process may have changed. ProcessTracker takes it.
struct CoverageGap {};

// A reading of Engine::cpu_ns().
struct CpuUsed {
  uint64_t ns = 0;
};

// All events up to this time have come, and it is just past.
struct CaughtUp {};

struct Event {
  uint64_t time_ns = 0;
  uint32_t pid = 0;
  uint32_t tid = 0;
  std::variant<std::monostate, Sampled, DeferredChain, Mapped, Remapped, Renamed, CommandLine, Forked, Exited, Switched,
               Waited, Totals, Held, Lost, CoverageGap, CpuUsed, CaughtUp>
      what;
};

}  // namespace unspool::sources
