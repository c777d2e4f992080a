#pragma once

/* The time for which threads wait on each futex, charged to those who wake them.
 *
 * A waker gets what all waiters have waited since the last wake, not the whole wait of the one that it wakes. Otherwise
 * most of the time behind one slow holder of a lock would go to the quick ones that follow it. */

#include "sources/bpf/samples.h"

/* x86-64's, and AArch64's. */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct pt_regs___x86 {
  unsigned long orig_ax;
  unsigned long di;
  unsigned long si;
};
struct pt_regs___arm {
  __u64 regs[2];
  __u64 orig_x0;
  __s32 syscallno;
};
#pragma clang attribute pop

enum {
  futex_command_mask = 0x7f,
  futex_private_flag = 0x80,
  futex_waking_commands = 1 << 1 | 1 << 3 | 1 << 4 | 1 << 5 | 1 << 7 | 1 << 10,
  waiter_mask = 0xffff,
  waited_shift = 6,
};

struct SystemCall {
  __s64 number; /* negative if the thread has entered the kernel in another way */
  __u64 futex;  /* 0 for any other call */
  __u32 operation;
};

static __always_inline struct SystemCall system_call_of(struct task_struct* task) {
  struct pt_regs___x86* x86 = (void*)bpf_task_pt_regs(task);
  struct pt_regs___arm* arm = (void*)x86;
  const int is_x86 = bpf_core_field_exists(x86->orig_ax);
  struct SystemCall call = {is_x86 ? (__s32)BPF_CORE_READ(x86, orig_ax) : BPF_CORE_READ(arm, syscallno), 0, 0};
  if (call.number != settings.futex_call) return call;
  call.futex = is_x86 ? BPF_CORE_READ(x86, di) : BPF_CORE_READ(arm, orig_x0);
  call.operation = is_x86 ? BPF_CORE_READ(x86, si) : BPF_CORE_READ(arm, regs[1]);
  return call;
}

struct FutexKey {
  __u64 address;
  __u64 process;
};

/* Times are nanoseconds << waited_shift, without their low 16 bits. They wrap around. */
struct Futex {
  __u64 waits; /* the ends of waits minus their starts, plus the number of waiters: one atomic addition changes both */
  __u64 charged;
  __u64 since_ns;
};

DEFINE_MAP(futexes, BPF_MAP_TYPE_LRU_HASH, struct FutexKey, struct Futex, 1);

static __always_inline __u64 as_waited(__u64 time_ns) { return (time_ns << waited_shift) & ~(__u64)waiter_mask; }

static __always_inline __u64 random_part_of_period(void) { return bpf_get_prandom_u32() % settings.period_ns; }

static __always_inline void join_futex(const struct FutexKey* key, __u64 now) {
  struct Futex* futex = bpf_map_lookup_elem(&futexes, key);
  if (!futex) {
    const struct Futex first = {0, -as_waited(random_part_of_period()), now};
    bpf_map_update_elem(&futexes, key, &first, BPF_NOEXIST);
    futex = bpf_map_lookup_elem(&futexes, key);
  }
  if (futex && futex->since_ns <= now) __sync_fetch_and_add(&futex->waits, 1 - as_waited(now));
}

/* Returns the waker's part, in whole periods. A wait that ends without a waker is charged to nobody. */
static __always_inline __u64 leave_futex(const struct FutexKey* key, __u64 joined_ns, __u64 now, int has_waker) {
  struct Futex* futex = bpf_map_lookup_elem(&futexes, key);
  if (!futex || futex->since_ns > joined_ns)
    return has_waker ? (now - joined_ns + random_part_of_period()) / settings.period_ns * settings.period_ns : 0;
  __sync_fetch_and_add(&futex->waits, as_waited(now) - 1);
  const __u64 waits = *(volatile __u64*)&futex->waits;
  const __s64 due = (__s64)((waits & ~(__u64)waiter_mask) + (waits & waiter_mask) * as_waited(now) - futex->charged);
  __u64 part_ns = due > 0 ? (__u64)due >> waited_shift : 0;
  if (has_waker) {
    part_ns -= part_ns % settings.period_ns;
  } else if (part_ns > now - joined_ns) {
    part_ns = now - joined_ns;
  }
  __sync_fetch_and_add(&futex->charged, part_ns << waited_shift);
  return has_waker ? part_ns : 0;
}
