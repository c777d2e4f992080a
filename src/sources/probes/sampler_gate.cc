#include "sources/probes/sampler_gate.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support/clock.h"

namespace unspool::sources::probes {
namespace {

using preload::GateSlot;

void wake(std::atomic<uint32_t>& futex) { syscall(SYS_futex, &futex, FUTEX_WAKE, INT32_MAX); }

}  // namespace

SamplerGate::SamplerGate() : slots_(ring_.shared().gate), environment_(ring_.environment()) {
  slots_.tracer = getpid();
}

// A wild store in the target can reach the slots, so the reason is checked.
std::optional<Hold> SamplerGate::next() {
  while (true) {
    const uint32_t posts = slots_.posts;
    if (is_closed_) return std::nullopt;
    if (slots_.is_tracer_absent) {
      reopened_ns_ = now_ns();
      slots_.is_tracer_absent = false;
    }
    for (uint32_t step = 0; step < preload::gate_slot_count; ++step) {
      last_slot_ = (last_slot_ + 1) % preload::gate_slot_count;
      const GateSlot& slot = slots_.slots[last_slot_];
      if (is_taken_[last_slot_] || GateSlot::phase_of(slot.state) < GateSlot::posted) continue;
      is_taken_[last_slot_] = true;
      return Hold{.pid = static_cast<pid_t>(slot.pid),
                  .tid = static_cast<pid_t>(slot.tid),
                  .reason = static_cast<HoldReason>(std::min<uint32_t>(slot.reason, hold_breakpoint)),
                  .stack_top = slot.stack_top,
                  .since_ns = now_ns(),
                  .ticket = last_slot_};
    }
    constexpr timespec longest_wait = {0, 100 * millisecond};
    syscall(SYS_futex, &slots_.posts, FUTEX_WAIT, posts, &longest_wait);
  }
}

bool SamplerGate::is_waiting(const Hold& hold) const {
  return GateSlot::phase_of(slots_.slots[hold.ticket].state) == GateSlot::posted;
}

// The slot may be posted again before it is marked as not taken, so next() is made to look once more.
void SamplerGate::release(const Hold& hold) {
  std::atomic<uint32_t>& state = slots_.slots[hold.ticket].state;
  state = GateSlot::with_phase(state, GateSlot::vacant) + GateSlot::phase_count;
  is_taken_[hold.ticket] = false;
  if (GateSlot::phase_of(state) != GateSlot::vacant) {
    ++slots_.posts;
    wake(slots_.posts);
  }
  wake(state);
}

void SamplerGate::close() {
  ring_.shared().is_closed = true;
  is_closed_ = true;
  slots_.is_tracer_absent = true;
  ++slots_.posts;
  wake(slots_.posts);
}

}  // namespace unspool::sources::probes
