#pragma once

// What engines report, in terms that do not depend on the engine.

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "target/chain.h"
#include "target/module.h"
#include "target/procfs.h"
#include "target/snapshot.h"
#include "target/unwinder.h"

namespace unspool::sources {

// A stack that the sampled process has unwound itself.
struct Walked {
  std::vector<target::FoundFrame> frames;  // innermost first; the collector sets their mappings
  Ending ending = Ending::complete;
};

using target::Chain;

// A thread has reached a traced function's probe. Only an entry comes with a stack.
struct ProbeHit {
  uint32_t function = 0;
  uint32_t roles = 0;  // of sources/probes/probe_roles.h
  uint64_t sp = 0;
  uint64_t return_address = 0;
  uint64_t duration_ns = 0;  // of a whole call that is told at its end, as an entry and an exit
};

struct Sampled {
  bool in_kernel = false;
  bool leaves_cpu = false;              // taken at a context switch, not at a tick
  bool is_thinned = false;              // its count includes samples that the recorder had no time for
  bool is_top_only = false;             // of a huge stack at a context switch: see OffCpuClock
  bool copy_stopped_early = false;      // at the end of the stack, or at a page that was never touched
  uint64_t count = 1;                   // of sampling periods
  uint64_t cgroup_id = 0;               // if the engine tells
  std::vector<uint64_t> kernel_frames;  // the pc, then return addresses
  target::Snapshot user;
  std::unique_ptr<uint8_t[]> stack_storage;
  std::optional<ProbeHit> probe;
  std::optional<Walked> walked;  // in place of `user`
  Chain chain;                // with it, `user` needs only its machine and pc; what more it has mends the chain's top
  uint64_t chain_cookie = 0;  // if not 0, the chain's addresses follow in a DeferredChain
  uint64_t origin = 0;        // the source's own mark, for its CollectorOptions::on_user_stack

  uint64_t stack_bytes() const {
    return walked ? std::span(walked->frames).size_bytes()
                  : user.stack_size() + std::span(chain.addresses).size_bytes();
  }

  // Copies the stack out of the buffer that it was parsed from.
  void keep_stack();
};

// What the kernel found on its way back to user mode, for the thread's samples with this cookie.
struct DeferredChain {
  uint64_t cookie = 0;
  std::vector<uint64_t> addresses;
};

struct Mapped {
  target::MappingInfo mapping;
  std::shared_ptr<target::Module> module;  // set by the collector
};

struct Renamed {
  std::string name;
  bool by_exec = false;
};

// A new thread or process.
struct Forked {
  uint32_t parent_pid = 0;
  uint32_t parent_tid = 0;
};

struct Exited {};

enum class Switched : uint8_t { in, blocked, preempted };

// The tracer has made the thread wait, and lets it go on now.
struct Held {
  uint64_t since_ns = 0;
  bool is_routine = false;  // it happens at every call, and so is part of the overhead
};

// If its event has a time, that lies between the last sample from before the loss and the first from after it.
struct Lost {
  uint64_t count = 0;
};

// A CPU has run for a moment without events, so any process may have forked, mapped code or run another program.
struct Unwatched {};

// A reading of Engine::cpu_ns().
struct CpuUsed {
  uint64_t ns = 0;
};

struct Event {
  uint64_t time_ns = 0;
  uint32_t pid = 0;
  uint32_t tid = 0;
  std::variant<std::monostate, Sampled, DeferredChain, Mapped, Renamed, Forked, Exited, Switched, Held, Lost, Unwatched,
               CpuUsed>
      what;
};

inline void Sampled::keep_stack() {
  stack_storage = std::make_unique_for_overwrite<uint8_t[]>(user.stack_size());
  uint8_t* next = stack_storage.get();
  const auto keep = [&](Region& part) {
    const uint8_t* source = std::exchange(part.data, next);
    next = std::copy_n(source, part.size, next);
  };
  keep(user.stack);
  std::ranges::for_each(user.more_stack, keep);
}

}  // namespace unspool::sources
