/* At each tick, copies the thread's registers and the pages of its stack that are in use. It knows nothing of frames.
 */

#include "capture/bpf/messages.h"
#include "capture/bpf/task.h"

/* Only the members that are needed; the loader finds them in the running kernel. */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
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

static __u64 source_id(void* context) {
  struct perf_event* event = BPF_CORE_READ((struct bpf_perf_event_data_kern*)context, event);
  struct perf_event* parent = BPF_CORE_READ(event, parent);
  return parent ? BPF_CORE_READ(parent, id) : BPF_CORE_READ(event, id);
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
  copy_pages(ring, sp - settings.red_zone, end_of_stack(task, sp));
  /* Only the walk can tell where the signal interrupted the thread. Mostly it is near the top. */
  if (is_on_alternate_stack(task, sp)) copy_pages(ring, top_of_stack(task) - blind_size, top_of_stack(task));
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
  sample->cgroup_id = bpf_get_current_cgroup_id();
  const struct bpf_pidns_info numbers = numbers_of(task, &settings);
  sample->pid = numbers.tgid;
  sample->tid = numbers.pid;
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
