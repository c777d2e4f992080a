#pragma once

// Where the threads of a traced command wait for the tracer. It is part of the memory that they share with it.

#include <atomic>
#include <cstdint>

#include "preload/protocol/hold_reason.h"

namespace unspool::preload {

struct GateSlot {
  // The low bits of `state`. The rest count the slot's uses, so that a slow thread does not wait for a later one.
  enum Phase : uint8_t { vacant, claimed, posted, abandoned, phase_count };

  static Phase phase_of(uint32_t state) { return static_cast<Phase>(state % phase_count); }
  static uint32_t with_phase(uint32_t state, Phase phase) { return state - phase_of(state) + phase; }

  std::atomic<uint32_t> state;  // a futex; only the tracer makes it vacant again
  uint32_t pid;
  uint32_t tid;
  uint32_t reason;
  uint64_t stack_top;
};

constexpr uint32_t gate_slot_count = 1024;

struct GateSlots {
  uint32_t tracer;                     // its process id; 0 for a recording, which has no gate
  std::atomic<uint32_t> posts;         // a futex, on which the tracer waits
  std::atomic<bool> is_tracer_absent;  // a thread has found the tracer stopped or dead, and none waits until it is back
  std::atomic<bool> was_missed[hold_reason_count];
  GateSlot slots[gate_slot_count];
};

}  // namespace unspool::preload
