#pragma once

/* What the BPF programs and the gate's process exchange. It is C, for both. */

#include <linux/types.h>

#include "preload/protocol/hold_reason.h"

enum { longest_spin_ns = 20 * 1000 * 1000, preempter_ring_size = 64 << 10 };

struct HoldRequest {
  __u64 time_ns;
  __u64 address;
  __u32 pid;
  __u32 tid;
  __u32 reason;
  __u32 function;
  __u32 spins;        /* until the gate has come */
  __u32 is_preempted; /* by a thread of the gate's, if that has the priority */
};

/* The gate and the tracer map it. */
struct GateState {
  __u64 gave_up_ns; /* when the gate last let threads go without a release from the tracer */
  __u32 is_open;
  __u32 cpu; /* that the gate runs on */
  __u8 was_missed[hold_reason_count];
};
