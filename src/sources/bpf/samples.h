#pragma once

/* Copying the current thread's registers and the pages of its stack that are in use, at a bounded cost. */

#include "sources/bpf/go_thread.h"
#include "sources/bpf/messages.h"
#include "sources/bpf/task.h"
#include "sources/bpf/tick_frames.h"

/* Only the members that are needed; the loader finds them in the running kernel. */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct perf_event_attr {
  __u32 type;
  __u64 config;
  __u64 sample_period;
  __u64 freq : 1;
};
struct perf_event {
  struct perf_event_attr attr;
  struct perf_event* parent;
  __u64 id;
};
struct perf_sample_data {
  __u64 period;
};
struct bpf_perf_event_data_kern {
  struct perf_sample_data* data;
  struct perf_event* event;
};
#pragma clang attribute pop

enum {
  kernel_only_flags = 0x00200000 | 0x00000010, /* PF_KTHREAD, PF_IO_WORKER */
  task_running = 0,                            /* TASK_RUNNING */
  stride_classes = 16,
  top_pages = 4,
};

const volatile struct CopierSettings settings = {0};

struct Ring {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, 65536);
};

/* One for each CPU, so that no tick waits for another and a sample's messages stay together. */
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
  __type(key, __u32);
  __array(values, struct Ring);
} rings SEC(".maps");

DEFINE_MAP(lost, BPF_MAP_TYPE_ARRAY, __u32, __u64, 1);

/* What one CPU remembers of large stacks. */
struct Thinning {
  __u64 last_switch_ns;
  __u64 mean_switch_interval_ns;
  struct {
    __u32 seen;
    __u32 chosen;
  } ticks[stride_classes]; /* by the logarithm of their stride */
};

DEFINE_MAP(thinning, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct Thinning, 1);

struct Choice {
  __u32 stride_log2;
  __u32 is_chosen;
};

/* What to copy of the current thread. */
struct Extent {
  __u64 sp;
  __u64 end;
  struct StackPart other;
  struct GoThread go;
  struct Choice choice;
  int has_user_mode;
};

/* What a sample says besides. */
struct Occasion {
  __u64 time_ns;
  __u64 source_id;
  __u64 weight;
  __u64 futex;
  __s64 system_call;
  struct SampledCalls calls;
  enum SampleKind kind;
  __u32 waiter_pid;
  struct FatalSignal signal;
};

static __u64 source_id(struct perf_event* event) {
  struct perf_event* parent = BPF_CORE_READ(event, parent);
  return parent ? BPF_CORE_READ(parent, id) : BPF_CORE_READ(event, id);
}

/* The least n for which `budget` times 2 to the n reaches `cost`. It has no branch for the verifier to follow. */
static __always_inline __u32 doublings(__u64 budget, __u64 cost) {
  __u32 count = 0;
#pragma unroll
  for (int i = 0; i < stride_classes - 1; ++i) count += ((budget << i) - cost) >> 63;
  return count;
}

/* Of each run of `stride` ticks, one at random. So the counts add up, and follow no rhythm of the program. */
static __always_inline struct Choice choose_tick(struct Thinning* state, __u64 pages) {
  __u32 stride_log2 = doublings(settings.pages_per_tick, pages);
  __asm__ volatile("" : "+r"(stride_log2)); /* the compiler must keep the bound that follows, for the verifier */
  stride_log2 &= stride_classes - 1;
  const __u32 mask = (1U << stride_log2) - 1;
  const __u32 position = state->ticks[stride_log2].seen++ & mask;
  if (position == 0) state->ticks[stride_log2].chosen = bpf_get_prandom_u32() & mask;
  return (struct Choice){stride_log2, position == state->ticks[stride_log2].chosen};
}

/* The stride follows from how often large stacks have lately left this CPU, and not from the wait that begins now. */
static __always_inline struct Choice choose_switch(struct Thinning* state, __u64 pages) {
  const __u64 longest_interval_ns = 200000000;
  const __u64 now = bpf_ktime_get_ns();
  const __u64 interval = now - state->last_switch_ns;
  state->last_switch_ns = now;
  state->mean_switch_interval_ns =
      (3 * state->mean_switch_interval_ns + (interval < longest_interval_ns ? interval : longest_interval_ns)) / 4;
  const __u32 stride_log2 = doublings(state->mean_switch_interval_ns, pages * page_budget_ns);
  return (struct Choice){stride_log2, (bpf_get_prandom_u32() & ((1U << stride_log2) - 1)) == 0};
}

static __always_inline void* own_ring(void) {
  const __u32 cpu = bpf_get_smp_processor_id();
  return bpf_map_lookup_elem(&rings, &cpu);
}

static __always_inline void* ring_for_tick_pages(void) { return own_ring(); }
static __always_inline const volatile struct CopierSettings* copier_settings(void) { return &settings; }

/* A page that was never touched cannot be read, and is skipped. If the ring buffer fills, the stack ends there.
 * Global, so that the verifier follows the loop once and not for each path that leads to it. */
__noinline int copy_pages(__u64 start, __u64 end) {
  void* ring = own_ring();
  if (!ring) return 0;
  __u64 address = start & ~(__u64)(stack_page_size - 1);
  for (int i = 0; i < max_stack_pages && address < end; ++i, address += stack_page_size) {
    __u8 probe = 0;
    if (bpf_probe_read_user(&probe, 1, (const void*)address) != 0) continue;
    struct PageMessage* page = bpf_ringbuf_reserve(ring, sizeof *page, 0);
    if (!page) break;
    page->address = bpf_probe_read_user(page->bytes, sizeof page->bytes, (const void*)address) == 0 ? address : 0;
    bpf_ringbuf_submit(page, BPF_RB_NO_WAKEUP);
  }
  return 0;
}

static __always_inline void copy_stack(struct task_struct* task, __u64 sp, __u64 end, const struct GoThread* go,
                                       struct StackPart other) {
  copy_pages(sp - settings.red_zone, end);
  if (other.start < other.end) copy_pages(other.start, other.end);
  if (!is_on_alternate_stack(task, sp)) return;
  /* Only the walk can tell where the signal interrupted the thread. Mostly it is near the top. */
  const __u64 top = go->m != 0 && !has_c_thread(task, go) ? go->system_top : top_of_stack(task);
  copy_pages(top - (go->m != 0 ? default_copy_size / 4 : default_copy_size), top);
}

/* The kernel keeps the return addresses that other tools' return probes have replaced. */
static __always_inline void copy_probed_returns(struct task_struct* task, struct SampleMessage* sample) {
  struct uprobe_task* probes = bpf_core_field_exists(task->utask) ? task->utask : 0;
  struct return_instance* pending = probes ? BPF_CORE_READ(probes, return_instances) : 0;
  for (int i = 0; i < max_probed_returns; ++i, pending = BPF_CORE_READ(pending, next)) {
    sample->probed_returns[i][0] = 0;
    if (!pending) return;
    sample->probed_returns[i][0] = BPF_CORE_READ(pending, stack);
    sample->probed_returns[i][1] = BPF_CORE_READ(pending, orig_ret_vaddr);
  }
}

static __always_inline void find_extent(struct task_struct* task, int may_be_go, struct Extent* extent) {
  const __u64* registers = (const __u64*)bpf_task_pt_regs(task);
  extent->has_user_mode = (task->flags & kernel_only_flags) == 0 && task->mm;
  extent->end = extent->sp = register_at(registers, settings.sp_index);
  extent->choice = (struct Choice){0, 1};
  if (!extent->has_user_mode) return;
  if (may_be_go && find_go_thread(task, register_at(registers, settings.go_g_index), &extent->go)) {
    find_go_stacks(task, &extent->go, extent->sp, &extent->end, &extent->other);
  } else {
    extent->end = end_of_stack(task, extent->sp);
  }
}

static __always_inline __u64 pages_of(const struct Extent* extent) {
  return (extent->end - extent->sp + extent->other.end - extent->other.start) / stack_page_size;
}

/* A large stack is copied only now and then; at a switch, its top always is. Returns whether anything is left. */
static __always_inline int thin_large_stack(struct Extent* extent, int is_switch) {
  const __u32 key = 0;
  struct Thinning* state = bpf_map_lookup_elem(&thinning, &key);
  const __u64 pages = pages_of(extent);
  if (!state || pages <= small_stack_pages) return 1;
  extent->choice = is_switch ? choose_switch(state, pages) : choose_tick(state, pages);
  if (extent->choice.is_chosen) return 1;
  extent->end = extent->sp + (__u64)top_pages * stack_page_size;
  extent->other.end = 0;
  return is_switch;
}

static __always_inline void count_loss(void) {
  const __u32 key = 0;
  __u64* count = bpf_map_lookup_elem(&lost, &key);
  if (count) __sync_fetch_and_add(count, 1);
}

/* For the last message of a sample or a wait. */
static __always_inline void send_last(void* ring, void* message, __u64 size) {
  const int is_due = bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) >= settings.wakeup_watermark;
  bpf_ringbuf_output(ring, message, size, is_due ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

/* All but the kernel's frames. */
static __always_inline void fill_sample(struct SampleMessage* sample, struct task_struct* task,
                                        const struct Extent* extent, const struct Occasion* occasion) {
  sample->time_ns = occasion->time_ns;
  sample->source_id = occasion->source_id;
  sample->cgroup_id = bpf_get_current_cgroup_id();
  sample->calls = occasion->calls;
  sample->weight = occasion->weight;
  sample->futex = occasion->futex;
  sample->system_call = occasion->system_call;
  const struct bpf_pidns_info numbers = ids_in_namespace(task, &settings);
  sample->pid = numbers.tgid;
  sample->tid = numbers.pid;
  sample->waiter_pid = occasion->waiter_pid;
  sample->signal = occasion->signal;
  sample->kind = occasion->kind;
  sample->has_user_mode = extent->has_user_mode;
  sample->stride_log2 = extent->choice.stride_log2;
  sample->is_top_only = !extent->choice.is_chosen;
  sample->kernel_frame_count = 0;
  sample->page_count = (extent->end - 1) / stack_page_size - (extent->sp - settings.red_zone) / stack_page_size + 1;
  sample->vector_length = vector_length_of(task);
  sample->go = extent->go;
  copy_probed_returns(task, sample);
  bpf_probe_read_kernel(sample->registers, settings.registers_size, (const void*)bpf_task_pt_regs(task));
}

/* `context` is a perf event's, unless the sample is to have no kernel frames. Returns whether there was room. */
static __always_inline int send_sample(void* context, int has_kernel_frames, struct task_struct* task,
                                       const struct Extent* extent, const struct Occasion* occasion) {
  void* ring = own_ring();
  struct SampleMessage* sample = ring ? bpf_ringbuf_reserve(ring, sizeof *sample, 0) : 0;
  if (!sample) {
    count_loss();
    return 0;
  }
  fill_sample(sample, task, extent, occasion);
  if (has_kernel_frames) {
    const long size = bpf_get_stack(context, sample->kernel_frames, sizeof sample->kernel_frames, 0);
    sample->kernel_frame_count = size > 0 ? (__u64)size / sizeof(__u64) : 0;
  }
  bpf_ringbuf_submit(sample, BPF_RB_NO_WAKEUP);

  if (extent->has_user_mode) {
    send_tick_frames(0);
    copy_stack(task, extent->sp, extent->end, &extent->go, extent->other);
  }
  struct EndMessage last = {0};
  send_last(ring, &last, sizeof last);
  return 1;
}
