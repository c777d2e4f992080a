/* At each tick, copies the thread's registers and the pages of its stack that are in use. It knows nothing of frames.
 */

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "capture/bpf/messages.h"

/* Only the members that are needed; the loader finds them in the running kernel. */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct ns_common {
  unsigned int inum;
};
struct pid_namespace {
  struct ns_common ns;
};
struct upid {
  int nr;
  struct pid_namespace* ns;
};
struct pid {
  unsigned int level;
  struct upid numbers[1];
};
struct mm_struct {
  unsigned long start_stack;
};
struct thread_struct {
  unsigned long fsbase; /* x86-64 */
  struct {
    unsigned long tp_value;
  } uw;               /* AArch64 */
  unsigned int vl[1]; /* AArch64: the bytes in an SVE register */
};
struct task_struct {
  unsigned int flags;
  struct mm_struct* mm;
  struct task_struct* group_leader;
  struct pid* thread_pid;
  unsigned long sas_ss_sp;
  unsigned long sas_ss_size;
  struct thread_struct thread;
};
struct perf_event {
  struct perf_event* parent;
  __u64 id;
};
struct bpf_perf_event_data_kern {
  struct perf_event* event;
};
#pragma clang attribute pop

enum {
  kernel_only_flags = 0x00200000 | 0x00000010, /* PF_KTHREAD, PF_IO_WORKER */
  max_namespace_depth = 32,
  pages_without_top = 16,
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

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, __u64);
} lost SEC(".maps");

/* 0 for a task outside the recorder's namespace. */
static __u32 number_of(struct task_struct* task) {
  struct pid* pid = BPF_CORE_READ(task, thread_pid);
  const unsigned int deepest = BPF_CORE_READ(pid, level);
  const char* numbers = (const char*)__builtin_preserve_access_index(&pid->numbers[0]);
  for (unsigned int level = 0; level <= deepest && level < max_namespace_depth; ++level) {
    const struct upid* entry = (const struct upid*)(numbers + level * bpf_core_type_size(struct upid));
    if (BPF_CORE_READ(entry, ns, ns.inum) == settings.pid_namespace) return BPF_CORE_READ(entry, nr);
  }
  return 0;
}

static __u64 source_id(void* context) {
  struct perf_event* event = BPF_CORE_READ((struct bpf_perf_event_data_kern*)context, event);
  struct perf_event* parent = BPF_CORE_READ(event, parent);
  return parent ? BPF_CORE_READ(parent, id) : BPF_CORE_READ(event, id);
}

/* A thread library keeps the thread's descriptor just above its stack. */
static __u64 top_of_stack(struct task_struct* task) {
  if (BPF_CORE_READ(task, group_leader) == task) return BPF_CORE_READ(task, mm, start_stack);
  if (bpf_core_field_exists(task->thread.fsbase)) return BPF_CORE_READ(task, thread.fsbase);
  return bpf_core_field_exists(task->thread.uw.tp_value) ? BPF_CORE_READ(task, thread.uw.tp_value) : 0;
}

static __u64 vector_length_of(struct task_struct* task) {
  return bpf_core_field_exists(task->thread.vl) ? BPF_CORE_READ(task, thread.vl[0]) / sizeof(__u64) : 0;
}

/* A page that was never touched cannot be read, and is skipped. If the ring fills, the stack ends there. */
static __noinline void copy_pages(void* ring, __u64 start, __u64 end) {
  __u64 address = start & ~(__u64)(stack_page_size - 1);
  for (int i = 0; i < max_stack_pages && address < end; ++i, address += stack_page_size) {
    __u8 probe = 0;
    if (bpf_probe_read_user(&probe, 1, (const void*)address) != 0) continue;
    struct PageMessage* page = bpf_ringbuf_reserve(ring, sizeof *page, 0);
    if (!page) return;
    page->address = bpf_probe_read_user(page->bytes, sizeof page->bytes, (const void*)address) == 0 ? address : 0;
    bpf_ringbuf_submit(page, BPF_RB_NO_WAKEUP);
  }
}

static __always_inline void copy_stack(void* ring, struct task_struct* task, __u64 sp) {
  const __u64 top = top_of_stack(task);
  const __u64 alternate = BPF_CORE_READ(task, sas_ss_sp);
  const __u64 alternate_size = BPF_CORE_READ(task, sas_ss_size);
  const __u64 blind_size = (__u64)pages_without_top * stack_page_size;
  __u64 end = top - sp <= (__u64)max_stack_pages * stack_page_size ? top : sp + blind_size; /* such as on a fiber */
  const int is_on_alternate = sp - alternate < alternate_size;
  if (is_on_alternate) end = alternate + alternate_size;
  copy_pages(ring, sp - settings.red_zone, end);
  /* Only the walk can tell where the signal interrupted the thread. Mostly it is near the top. */
  if (is_on_alternate) copy_pages(ring, top - blind_size, top);
}

SEC("perf_event")
int copy_sample(void* context) {
  __u32 key = bpf_get_smp_processor_id();
  void* ring = bpf_map_lookup_elem(&rings, &key);
  struct SampleMessage* sample = ring ? bpf_ringbuf_reserve(ring, sizeof *sample, 0) : 0;
  if (!sample) {
    key = 0;
    __u64* count = bpf_map_lookup_elem(&lost, &key);
    if (count) __sync_fetch_and_add(count, 1);
    return 0;
  }

  struct task_struct* task = bpf_get_current_task_btf();
  const int has_user_mode = (BPF_CORE_READ(task, flags) & kernel_only_flags) == 0 && BPF_CORE_READ(task, mm);
  sample->time_ns = bpf_ktime_get_ns();
  sample->source_id = source_id(context);
  sample->pid = number_of(BPF_CORE_READ(task, group_leader));
  sample->tid = number_of(task);
  sample->has_user_mode = has_user_mode;
  sample->vector_length = vector_length_of(task);
  const long chain_size = bpf_get_stack(context, sample->kernel_frames, sizeof sample->kernel_frames, 0);
  sample->kernel_frame_count = chain_size > 0 ? (__u64)chain_size / sizeof(__u64) : 0;
  const char* registers = (const char*)bpf_task_pt_regs(task);
  __u64 sp = 0;
  bpf_probe_read_kernel(sample->registers, settings.registers_size, registers);
  bpf_probe_read_kernel(&sp, sizeof sp, registers + settings.sp_index * sizeof sp);
  bpf_ringbuf_submit(sample, BPF_RB_NO_WAKEUP);

  if (has_user_mode) copy_stack(ring, task, sp);
  struct EndMessage end = {0};
  const int is_due = bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) >= settings.wake_at;
  bpf_ringbuf_output(ring, &end, sizeof end, is_due ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
  return 0; /* perf is to write no record of its own */
}

char program_license[] SEC("license") = "Dual MIT/GPL";
