#pragma once

/* What the BPF program and the tracer tell each other. It is C, for both. */

#include <linux/types.h>

#include "capture/bpf/messages.h"
#include "profile/duration_buckets.h"

enum {
  max_traced_functions = 100,
  calibration_function = max_traced_functions,
  cookie_function_shift = 8, /* a probe's cookie is its process, its function and its roles */
  cookie_process_shift = 32,
};

struct TracerSettings {
  struct CopierSettings copier;
  __u64 slower_than_ns; /* if not 0, calls are paired in the kernel */
  __u32 pc_index;
  __u32 link_index; /* 0 where the return address is on the stack */
  __u32 gate_signal;
  __u32 unused;
};

/* A probe may be preempted, so all that it has to say is one message. */
struct HitMessage {
  __u64 time_ns;
  __u64 duration_ns;
  __u64 sp;
  __u64 return_address;
  __u32 pid;
  __u32 tid;
  __u32 function;
  __u32 roles;
};

/* `stack_size` bytes follow it. A page that could not be read is all zeros. */
struct EntryMessage {
  struct HitMessage hit;
  __u64 registers[max_kernel_registers];
  __u64 vector_length;
  __u64 stack_address;
  __u64 stack_size;
};

/* Of the calls that get no message. */
struct QuickCalls {
  __u64 calls;
  __u64 left_by_tail_call;
  __u64 total_ns;
  __u64 longest_ns;
  __u64 histogram[duration_bucket_count];
};
