#include "preload/gate_client.h"

#include <linux/futex.h>

#include <ctime>

#include "library/system.h"
#include "preload/ring_writer.h"

namespace unspool::preload {
namespace {

using library::address_of;
using library::system_call;

// A forked child keeps it.
[[gnu::tls_model("initial-exec")]] constinit thread_local uint64_t stack_top = 0;

bool is_running(uint32_t pid) {
  const char state = read_process_state(pid);
  return state == 'R' || state == 'S' || state == 'D';
}

GateSlot* claim_slot(GateSlots& gate) {
  for (GateSlot& slot : gate.slots) {
    uint32_t state = GateSlot::with_phase(slot.state, GateSlot::vacant);
    if (slot.state.compare_exchange_strong(state, GateSlot::with_phase(state, GateSlot::claimed))) return &slot;
  }
  return nullptr;
}

// False if the tracer has not answered.
bool post_and_wait(GateSlots& gate, GateSlot& slot) {
  uint32_t posted = GateSlot::with_phase(slot.state, GateSlot::posted);
  slot.state = posted;
  ++gate.posts;
  system_call(SYS_futex, address_of(&gate.posts), FUTEX_WAKE, 1);
  constexpr timespec interval = {0, tracer_check_ns};
  for (uint64_t waited_ns = 0; waited_ns < longest_hold_ns && !gate.is_tracer_absent;) {
    const int64_t result = system_call(SYS_futex, address_of(&slot.state), FUTEX_WAIT, posted, address_of(&interval));
    if (slot.state != posted) return true;
    if (result == -ETIMEDOUT) waited_ns += tracer_check_ns;
    if (!is_running(gate.tracer)) break;
  }
  if (!slot.state.compare_exchange_strong(posted, GateSlot::with_phase(posted, GateSlot::abandoned))) return true;
  gate.is_tracer_absent = true;
  return false;
}

}  // namespace

void wait_at_gate(GateSlots& gate, HoldReason reason) {
  // The kernel puts its random bytes just above the first stack, and a thread library its descriptor above the others.
  if (stack_top == 0)
    stack_top = own_pid() == own_tid() ? library::auxiliary_value(AT_RANDOM) : address_of(__builtin_thread_pointer());
  GateSlot* slot = gate.is_tracer_absent ? nullptr : claim_slot(gate);
  if (slot != nullptr) {
    slot->pid = own_pid();
    slot->tid = own_tid();
    slot->reason = reason;
    slot->stack_top = stack_top;
  }
  if (slot == nullptr || !post_and_wait(gate, *slot)) gate.was_missed[reason] = true;
}

}  // namespace unspool::preload
