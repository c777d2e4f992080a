#pragma once

/* Keeps the current thread from running on until the gate (sources/probes/ptrace_gate.h) has interrupted it. The thread
 * then stops on its way back to user mode, and so never within a system call. These programs cannot sleep. At a uprobe
 * they spin. At a page fault, interrupts may be off, and then nobody is woken until the program has ended. So there
 * they wake a preempter (sources/probes/gate_process.cc), which preempts the thread.
 *
 * The functions are global, which makes the verifier check each once and not at each turn of a loop. */

#include "sources/bpf/task.h"
#include "sources/probes/bpf/gate_messages.h"

enum { spin_turns = 128, wake_up_ns = 20 * 1000, second_chance_ns = 1000 * 1000 };

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, 256 << 10);
} hold_requests SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(map_flags, BPF_F_MMAPABLE);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct GateState);
} gate_state SEC(".maps");

struct PreempterRing {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, preempter_ring_size);
};

/* By CPU. */
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
  __type(key, __u32);
  __array(values, struct PreempterRing);
} preempters SEC(".maps");

/* The threads whose requests the gate has not come to yet. It deletes them. */
DEFINE_MAP(waiting, BPF_MAP_TYPE_HASH, __u32, __u32, 4096);

static __always_inline struct GateState* find_gate(void) {
  const __u32 key = 0;
  return bpf_map_lookup_elem(&gate_state, &key);
}

/* These give 1 once the wait is over. */
__noinline int spin_briefly(__u32 tid, __u64 deadline_ns) {
  for (int turn = 0; turn < spin_turns; ++turn) {
    if (!bpf_map_lookup_elem(&waiting, &tid) || bpf_ktime_get_ns() > deadline_ns) return 1;
  }
  return 0;
}

__noinline int spin_longer(__u32 tid, __u64 deadline_ns) {
  for (int turn = 0; turn < spin_turns; ++turn) {
    if (spin_briefly(tid, deadline_ns)) return 1;
  }
  return 0;
}

__noinline int spin(__u32 tid, __u64 longest_ns) {
  const __u64 deadline_ns = bpf_ktime_get_ns() + longest_ns;
  for (int turn = 0; turn < spin_turns && !spin_longer(tid, deadline_ns); ++turn) {
  }
  return 0;
}

/* At a page fault. A preempted thread may have been moved to another CPU before the gate came. */
static __always_inline void wait_if_awaited(__u32 tid) {
  const struct GateState* gate = find_gate();
  if (gate && gate->is_open && bpf_map_lookup_elem(&waiting, &tid) && gate->cpu != bpf_get_smp_processor_id())
    spin(tid, second_chance_ns);
}

/* `ids` has the process above the thread. On the gate's own CPU the gate itself preempts the thread. A gate that does
 * not come in time is taken for closed until it says otherwise. */
__noinline int hold_thread(__u64 ids, __u64 reason, __u32 function, __u64 address) {
  struct GateState* gate = find_gate();
  if (!gate || reason >= hold_reason_count) return 0;
  const __u32 cpu = bpf_get_smp_processor_id();
  const int is_at_fault = reason == hold_new_process || reason == hold_new_thread;
  const int shares_cpu = cpu == gate->cpu;
  void* preempter = is_at_fault && !shares_cpu ? bpf_map_lookup_elem(&preempters, &cpu) : 0;
  struct HoldRequest request = {bpf_ktime_get_ns(),          address,   ids >> 32, ids, reason, function,
                                !is_at_fault && !shares_cpu, shares_cpu};
  if (preempter) request.is_preempted = 1;
  if (!gate->is_open || bpf_map_update_elem(&waiting, &request.tid, &request.tid, BPF_ANY) != 0 ||
      bpf_ringbuf_output(&hold_requests, &request, sizeof request, BPF_RB_FORCE_WAKEUP) != 0) {
    bpf_map_delete_elem(&waiting, &request.tid);
    gate->was_missed[reason] = 1;
    return 0;
  }
  if (preempter) bpf_ringbuf_output(preempter, &request.tid, sizeof request.tid, BPF_RB_FORCE_WAKEUP);
  spin(request.tid, request.spins ? longest_spin_ns : wake_up_ns);
  if (request.spins && bpf_map_lookup_elem(&waiting, &request.tid)) gate->is_open = 0;
  return 0;
}
