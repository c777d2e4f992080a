#pragma once

/* The programs that copy the stack of a crash. Their tracepoints see every process, and they read the memory only of
 * those that are watched. They change nothing in a process. */

#include "sources/bpf/samples.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct signal_struct {
  unsigned int flags;
};
struct task_struct___signals {
  struct signal_struct* signal;
};
struct sigaction {
  void* sa_handler;
};
struct k_sigaction {
  struct sigaction sa;
};
#pragma clang attribute pop

/* The start of a siginfo, as the 64-bit ABIs fix it. */
struct SignalInfo {
  __s32 number;
  __s32 error;
  __s32 code;
  __u64 address;
};

enum {
  /* SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGSEGV and SIGSYS */
  fault_signals = 1U << 4 | 1U << 5 | 1U << 6 | 1U << 7 | 1U << 8 | 1U << 11 | 1U << 31,
  signal_unkillable = 0x40, /* SIGNAL_UNKILLABLE: the first process of a pid namespace ignores the signal */
  crash_stack_size = 64 * stack_page_size,
};

/* By the ids of the recorder's namespace. The loader sets the first bits. */
DEFINE_MAP(watched, BPF_MAP_TYPE_ARRAY, __u32, __u64, 1);

static __always_inline __u32 process_of(struct task_struct* task) {
  return id_in_namespace(BPF_CORE_READ(task, group_leader), settings.pid_namespace);
}

/* Global, as is the next, so that the verifier follows the search for the id once. */
__noinline int is_current_watched(void) {
  const __u32 pid = process_of(bpf_get_current_task_btf());
  const __u32 index = pid / 64;
  const __u64* word = bpf_map_lookup_elem(&watched, &index);
  return word && (*word >> pid % 64 & 1) != 0;
}

/* Other CPUs may change the word's other bits meanwhile, but not this one. */
__noinline int set_watched(__u32 pid, __u64 is_watched) {
  const __u32 index = pid / 64;
  __u64* word = bpf_map_lookup_elem(&watched, &index);
  if (word && pid != 0) __sync_fetch_and_add(word, (is_watched - (*word >> pid % 64 & 1)) << pid % 64);
  return 0;
}

/* Every new process writes its bit, so an id that is used again does not stay watched. */
SEC("tp_btf/sched_process_fork")
int follow_fork(const __u64* arguments) {
  struct task_struct* child = (struct task_struct*)arguments[1];
  if (child->pid == child->tgid) set_watched(process_of(child), is_current_watched() != 0);
  return 0;
}

static __always_inline __u64 at_most(__u64 start, __u64 end, __u64 size) {
  return end > start + size ? start + size : end;
}

/* The thread is on its way back to user mode, with interrupts off, so the copy has a bound. */
SEC("tp_btf/signal_deliver")
int copy_crash(const __u64* arguments) {
  const __u32 number = arguments[0];
  if (number >= 32 || ((__u32)fault_signals >> number & 1) == 0) return 0;
  const struct k_sigaction* action = (const struct k_sigaction*)arguments[2];
  if (BPF_CORE_READ(action, sa.sa_handler) != 0 || !is_current_watched()) return 0;
  struct task_struct* task = bpf_get_current_task_btf();
  if ((BPF_CORE_READ((struct task_struct___signals*)task, signal, flags) & signal_unkillable) != 0) return 0;

  struct SignalInfo info = {0};
  bpf_probe_read_kernel(&info, sizeof info, (const void*)arguments[1]);
  const struct Occasion occasion = {
      .time_ns = bpf_ktime_get_ns(), .system_call = -1, .signal = {(__s32)number, info.code, info.address}};
  struct Extent extent = {0};
  find_extent(task, 1, &extent);
  extent.end = at_most(extent.sp, extent.end, crash_stack_size);
  extent.other.end = at_most(extent.other.start, extent.other.end, crash_stack_size / 4);
  send_sample(0, 0, task, &extent, &occasion);
  return 0;
}
