#pragma once

/* The programs that time waits. begin_wait runs only for the target's threads, and gives each a Wait. The scheduler's
 * tracepoints see every thread, and return at once for those without one.
 *
 * A stack can be read only before its thread leaves the CPU, when the length of the wait is not known. So a thread that
 * switches often copies it to a Stash, which stays in the cache. That is sent only for a wait that completes a period.
 */

#include "sources/bpf/futexes.h"
#include "sources/bpf/samples.h"

enum {
  task_dead = 0x80,          /* TASK_DEAD */
  task_waking = 0x200,       /* TASK_WAKING */
  busy_interval_ns = 500000, /* between a thread's switches */
};

struct Wait {
  __u64 left_ns; /* 0 while it runs */
  __u64 woken_ns;
  __u64 last_left_ns;
  __u64 mean_interval_ns;
  __u64 blocked_ns; /* these two are parts of a period, which stashed waits carry over */
  __u64 runnable_ns;
  struct FutexKey futex;
  __u32 pid;
  __u32 tid;
  __u32 stash; /* 1 + its index, or 0 */
  __u8 is_blocked;
  __u8 is_sent;
  __u8 is_go;
};

DEFINE_MAP(waits, BPF_MAP_TYPE_HASH, __u64, struct Wait, 1); /* by the address of the task */
DEFINE_MAP(stashes, BPF_MAP_TYPE_ARRAY, __u32, struct Stash, 1);
DEFINE_MAP(preempting, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, __u32, 1); /* whether the switch under way is a preemption */

static __always_inline struct Wait* find_wait(__u64 task) { return bpf_map_lookup_elem(&waits, &task); }

static __always_inline struct Wait* add_wait(__u64 task) {
  const struct Wait first = {.blocked_ns = random_part_of_period(), .runnable_ns = random_part_of_period()};
  if (bpf_map_update_elem(&waits, &task, &first, BPF_NOEXIST) != 0) count_loss();
  return find_wait(task);
}

static __always_inline int is_blocking(struct task_struct* task) {
  const __u32 key = 0;
  const __u32* is_preempted = bpf_map_lookup_elem(&preempting, &key);
  const __u32 state = task->__state;
  return is_preempted && !*is_preempted && state != task_running && state != task_waking;
}

static __always_inline int switches_often(struct Wait* wait, __u64 now) {
  const __u64 longest_ns = (__u64)8 * busy_interval_ns;
  const __u64 interval_ns = now - wait->last_left_ns < longest_ns ? now - wait->last_left_ns : longest_ns;
  wait->mean_interval_ns = wait->last_left_ns == 0 ? longest_ns : (3 * wait->mean_interval_ns + interval_ns) / 4;
  wait->last_left_ns = now;
  return wait->mean_interval_ns < busy_interval_ns;
}

/* Only its own CPU takes a stash, and any frees it. Returns 1 + its index, or 0. Global, as is the next, so that the
 * verifier checks each once. */
__noinline int take_stash(void) {
  for (__u32 i = 0; i < stashes_per_cpu; ++i) {
    const __u32 index = bpf_get_smp_processor_id() * stashes_per_cpu + i;
    struct Stash* stash = bpf_map_lookup_elem(&stashes, &index);
    if (!stash || stash->is_taken) continue;
    stash->is_taken = 1;
    stash->page_count = 0;
    return (int)index + 1;
  }
  return 0;
}

__noinline int stash_stack_part(__u32 index, __u64 start, __u64 end) {
  struct Stash* stash = bpf_map_lookup_elem(&stashes, &index);
  if (!stash) return 0;
  __u64 address = start & ~(__u64)(stack_page_size - 1);
  for (int i = 0; i < stash_pages && address < end; ++i, address += stack_page_size) {
    const __u64 count = *(volatile __u64*)&stash->page_count;
    if (count >= stash_pages) break;
    struct PageMessage* page = &stash->pages[count];
    page->address = bpf_probe_read_user(page->bytes, sizeof page->bytes, (const void*)address) == 0 ? address : 0;
    stash->page_count = count + 1;
  }
  return 0;
}

__noinline int stash_tick_frames(__u32 index) {
  const struct TickLayout* layout = current_tick_layout();
  struct Stash* stash = layout ? bpf_map_lookup_elem(&stashes, &index) : 0;
  if (!stash) return 0;
  struct CursorPosition position = {0};
#pragma clang loop unroll(disable)
  for (int page = 0; page < stash_pages; ++page) {
    const __u64 count = *(volatile __u64*)&stash->page_count;
    if (count >= stash_pages) break;
    stash->page_count = count + 1;
    if (!fill_frames_page(layout, (struct FramesMessage*)&stash->pages[count], page == 0, 0, &position)) break;
  }
  return 0;
}

static __always_inline __u32 stash_sample(struct task_struct* task, const struct Extent* extent,
                                          const struct Occasion* occasion) {
  const __u64 partial_pages = 4;
  if (pages_of(extent) + partial_pages > stash_pages || is_on_alternate_stack(task, extent->sp)) return 0;
  const __u32 index = take_stash() - 1;
  struct Stash* stash = bpf_map_lookup_elem(&stashes, &index);
  if (!stash) return 0;
  fill_sample(&stash->sample, task, extent, occasion);
  if (extent->has_user_mode) stash_stack_part(index, extent->sp - settings.red_zone, extent->end);
  if (extent->other.start < extent->other.end) stash_stack_part(index, extent->other.start, extent->other.end);
  if (extent->has_user_mode) stash_tick_frames(index);
  return index + 1;
}

SEC("perf_event")
int begin_wait(void* context) {
  struct task_struct* task = bpf_get_current_task_btf();
  if (task->pid == 0) return 0; /* an idle CPU */
  struct Wait* wait = find_wait((__u64)task);
  if (!wait) wait = add_wait((__u64)task);
  if (!wait || wait->left_ns != 0) return 0; /* a thread may have two events */

  struct Occasion occasion = {bpf_ktime_get_ns(), 0, 0, 0, -1, {0, 0}, sample_of_preemption};
  wait->is_blocked = is_blocking(task);
  if (wait->is_blocked) {
    const struct SystemCall call = system_call_of(task);
    occasion.kind = sample_of_blocking;
    occasion.system_call = call.number;
    occasion.futex = call.futex;
  }
  wait->futex = (struct FutexKey){occasion.futex, task->tgid};
  if (occasion.futex != 0) join_futex(&wait->futex, occasion.time_ns);
  wait->woken_ns = 0;
  __asm__ volatile("" ::: "memory"); /* from here on, another CPU may wake it */
  wait->left_ns = occasion.time_ns;

  const int is_busy = switches_often(wait, occasion.time_ns);
  struct Extent extent = {0};
  find_extent(task, !is_busy || wait->is_go, &extent);
  wait->is_go = extent.go.m != 0;
  wait->stash = is_busy ? stash_sample(task, &extent, &occasion) : 0;
  if (wait->stash != 0) return 0;
  const struct bpf_pidns_info numbers = ids_in_namespace(task, &settings);
  wait->pid = numbers.tgid;
  wait->tid = numbers.pid;
  thin_large_stack(&extent, 1);
  wait->is_sent = send_sample(context, 1, task, &extent, &occasion);
  return 0;
}

/* Otherwise the current thread has merely been interrupted, as by the waiter's time-out. Another process of the target
 * may have a shared futex at another address. */
static __always_inline int is_waking_futex(struct task_struct* task, const struct FutexKey* futex) {
  const struct SystemCall call = system_call_of(task);
  const __u32 command = call.operation & futex_command_mask;
  if (call.futex == 0 || command >= 32 || (futex_waking_commands >> command & 1) == 0) return 0;
  if ((__u64)task->tgid == futex->process) return call.futex == futex->address;
  return (call.operation & futex_private_flag) == 0 && (call.futex - futex->address) % stack_page_size == 0 &&
         find_wait((__u64)task);
}

SEC("tp_btf/sched_waking")
int end_blocking(const __u64* arguments) {
  struct Wait* wait = find_wait(arguments[0]);
  if (!wait || wait->left_ns == 0 || wait->woken_ns != 0) return 0;
  wait->woken_ns = bpf_ktime_get_ns();
  if (wait->futex.address == 0) return 0;

  struct task_struct* task = bpf_get_current_task_btf();
  struct Occasion occasion = {wait->woken_ns, 0, 0, wait->futex.address, -1, {0, 0}, sample_of_waker, wait->pid};
  occasion.weight = leave_futex(&wait->futex, wait->left_ns, wait->woken_ns, is_waking_futex(task, &wait->futex));
  if (occasion.weight == 0) return 0;
  struct Extent extent = {0};
  find_extent(task, 1, &extent);
  const __u64 longest_thinned_ns = 100 * settings.period_ns;
  if (occasion.weight > longest_thinned_ns || thin_large_stack(&extent, 0)) send_sample(0, 0, task, &extent, &occasion);
  return 0;
}

/* Adds a length to what has been carried over, and takes the whole periods. */
static __always_inline __u64 take_periods(__u64* carried_ns, __u64 length_ns) {
  const __u64 sum_ns = *carried_ns + length_ns;
  *carried_ns = sum_ns < settings.period_ns ? sum_ns : sum_ns % settings.period_ns;
  return sum_ns - *carried_ns;
}

/* The thread does not run yet, so its kernel frames are still those of the wait. */
static __always_inline int send_stash(void* ring, struct Stash* stash, struct task_struct* task) {
  const long size = bpf_get_task_stack(task, stash->sample.kernel_frames, sizeof stash->sample.kernel_frames, 0);
  stash->sample.kernel_frame_count = size > 0 ? (__u64)size / sizeof(__u64) : 0;
  const __u64 count = *(volatile __u64*)&stash->page_count;
  const __u64 used = __builtin_offsetof(struct Stash, pages) + count * sizeof(struct PageMessage);
  if (count <= stash_pages && used <= sizeof *stash && bpf_ringbuf_output(ring, stash, used, BPF_RB_NO_WAKEUP) == 0)
    return 1;
  count_loss();
  return 0;
}

SEC("tp_btf/sched_switch")
int end_wait(const __u64* arguments) {
  const __u32 key = 0;
  __u32* is_preempted = bpf_map_lookup_elem(&preempting, &key);
  if (is_preempted) *is_preempted = (__u8)arguments[0];
  const __u64 previous = arguments[1];
  if (((struct task_struct*)arguments[1])->__state == task_dead) bpf_map_delete_elem(&waits, &previous);

  struct Wait* wait = ((struct task_struct*)arguments[2])->pid != 0 ? find_wait(arguments[2]) : 0;
  if (!wait || wait->left_ns == 0) return 0;
  const __u64 now = bpf_ktime_get_ns();
  if (wait->woken_ns == 0 && wait->futex.address != 0) leave_futex(&wait->futex, wait->left_ns, now, 0);
  const __u64 woken_ns = wait->woken_ns > wait->left_ns && wait->woken_ns < now ? wait->woken_ns : now;
  const __u64 ready_ns = wait->is_blocked ? woken_ns : wait->left_ns;
  struct WaitMessage message = {now, ready_ns - wait->left_ns, now - ready_ns, wait->pid, wait->tid};
  wait->left_ns = 0;

  const __u32 index = wait->stash - 1;
  struct Stash* stash = bpf_map_lookup_elem(&stashes, &index);
  if (stash) {
    message.blocked_ns = take_periods(&wait->blocked_ns, message.blocked_ns);
    message.runnable_ns = take_periods(&wait->runnable_ns, message.runnable_ns);
  }
  const int is_due = stash ? (message.blocked_ns | message.runnable_ns) != 0 : wait->is_sent;
  void* ring = is_due ? own_ring() : 0;
  if (ring && (!stash || send_stash(ring, stash, (struct task_struct*)arguments[2])))
    send_last(ring, &message, sizeof message);
  if (stash) stash->is_taken = 0;
  return 0;
}
