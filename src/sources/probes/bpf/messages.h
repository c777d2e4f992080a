#pragma once

/* What the BPF program and the tracer exchange. It is C, for both. */

#include <linux/types.h>

#include "profile/duration_buckets.h"
#include "sources/bpf/messages.h"

enum {
  max_traced_functions = 100,
  calibration_function = max_traced_functions,
  max_stray_hits = 1024, /* of a return address's probe since the last call from there, before it is removed */
};

/* A uprobe's cookie. */
union ProbeCookie {
  __u64 word;
  struct {
    __u64 roles : 16;
    __u64 function : 8;
    __u64 generation : 16;
    __u64 owner : 24; /* the process or, where that has probes for each thread, the thread */
  } parts;
};

/* Removing a uprobe takes long, so a process's older probes are switched off by their generation. */
struct ProbedProcess {
  __u16 generation;
  __u16 has_probes_per_thread;
  __u32 layout; /* changes whenever the process's libraries may have */
};

struct ReturnSite {
  __u64 address;
  __u32 pid;
  __u32 layout;
  __u64 function;
};

struct ReturnSiteState {
  __u32 is_settled; /* it has its probe, or can get none */
  __u32 stray_hits;
};

struct TracerSettings {
  struct CopierSettings copier;
  __u64 slower_than_ns; /* if not 0, calls are paired in the kernel */
  __u32 link_index;     /* 0 where the return address is on the stack */
  __u32 result_index;
  __u32 keeps_arguments; /* a slow call is reported with the registers of its entry */
};

/* A probe may be preempted, so all that it has to say is one message. */
struct HitMessage {
  __u64 time_ns;
  __u64 duration_ns;
  __u64 held_ns;
  __u64 result;
  __u64 sp;
  __u64 return_address;
  __u64 goroutine;
  __u32 pid;
  __u32 tid;
  __u32 function;
  __u32 roles;
};

/* `stack_size` bytes follow it, and `other_size` of another of Go's stacks. A page that could not be read is all zeros.
 */
struct EntryMessage {
  struct HitMessage hit;
  __u64 registers[max_kernel_registers];
  __u64 vector_length;
  __u64 stack_address;
  __u64 stack_size;
  __u64 other_address;
  __u64 other_size;
  struct GoThread go;
};

/* Of the calls that get no message; total_ns is of all that are paired in the kernel. */
struct QuickCalls {
  __u64 calls;
  __u64 total_ns;
  __u64 longest_ns;
  __u64 histogram[duration_bucket_count];
};
