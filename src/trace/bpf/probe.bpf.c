/* At the entries and exits of traced functions. Without a threshold it reports each, an entry with its stack. With one
 * it pairs them itself, as capture/call_ledger.cc does, and copies a stack only at the exit of a slow call, where the
 * callers' frames are as they were at the entry. */

#include "capture/bpf/task.h"
#include "capture/probe_roles.h"
#include "trace/bpf/messages.h"

enum { largest_copy = 1 << 20, address_bits = 48 };

const volatile struct TracerSettings settings = {0};

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, 32 << 20);
} ring SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, __u64);
} lost SEC(".maps");

struct CallPlace {
  __u64 sp;
  __u32 tid;
  __u32 function;
};

struct OpenCall {
  __u64 start_ns; /* 0 for a call that began at another sp, and cannot be timed */
  __u64 entry;
  __u64 return_address;
  __u64 continues;
};

/* Calls that never return are forgotten in time. */
struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, 1 << 16);
  __type(key, struct CallPlace);
  __type(value, struct OpenCall);
} open_calls SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, calibration_function + 1);
  __type(key, __u32);
  __type(value, struct QuickCalls);
} quick_calls SEC(".maps");

/* The threads that have been sent the gate's signal. */
struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, 1024);
  __type(key, __u32);
  __type(value, __u32);
} signalled SEC(".maps");

struct Report {
  struct HitMessage hit;
  const __u64* registers;
  __u64 entry;
  __u64 end; /* of the stack */
};

static __u64 register_at(const __u64* registers, __u32 index) {
  __u64 value = 0;
  bpf_probe_read_kernel(&value, sizeof value, registers + index);
  return value;
}

static void count_loss(void) {
  const __u32 key = 0;
  __u64* count = bpf_map_lookup_elem(&lost, &key);
  if (count) __sync_fetch_and_add(count, 1);
}

/* The reader is woken each time that another share of the ring has been written. */
static __u64 wake_flag(__u64 size) {
  const __u64 written = bpf_ringbuf_query(&ring, BPF_RB_PROD_POS);
  return written % settings.copier.wake_at < size + BPF_RINGBUF_HDR_SZ ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
}

static __always_inline void submit(struct EntryMessage* message, const struct Report* report, __u64 room) {
  message->hit = report->hit;
  bpf_probe_read_kernel(message->registers, settings.copier.registers_size, report->registers);
  message->registers[settings.pc_index] = report->entry;
  message->vector_length = vector_length_of(bpf_get_current_task_btf());
  if (settings.slower_than_ns == 0) message->hit.time_ns = bpf_ktime_get_ns(); /* the copy is no part of the call */
  bpf_ringbuf_submit(message, wake_flag(sizeof *message + room));
}

/* The ring takes only constant sizes. These give 0 if it is full, and a negative number if the stack has a hole. */
static __always_inline int report_bytes(const struct Report* report, __u64 room) {
  struct EntryMessage* message = bpf_ringbuf_reserve(&ring, sizeof *message + room, 0);
  if (!message) return 0;
  __u64 size = report->end - report->hit.sp;
  asm volatile("" : "+r"(size)); /* so that the verifier sees the bound */
  if (size > room || bpf_probe_read_user(message + 1, (__u32)size, (const void*)report->hit.sp) != 0) {
    bpf_ringbuf_discard(message, BPF_RB_NO_WAKEUP);
    return -1;
  }
  message->stack_address = report->hit.sp;
  message->stack_size = size;
  submit(message, report, room);
  return 1;
}

static __always_inline int report_pages(const struct Report* report, __u64 start, __u64 room) {
  struct EntryMessage* message = bpf_ringbuf_reserve(&ring, sizeof *message + room, 0);
  if (!message) return 0;
  __u64 size = 0;
#pragma clang loop unroll(disable)
  for (; size < room && start + size < report->end; size += stack_page_size) {
    bpf_probe_read_user((char*)(message + 1) + size, stack_page_size, (const void*)(start + size));
  }
  message->stack_address = start;
  message->stack_size = size;
  submit(message, report, room);
  return 1;
}

static __noinline int report_with_stack(struct Report* report) {
  const __u64 sp = report->hit.sp;
  report->end = end_of_stack(bpf_get_current_task_btf(), sp);
  const __u64 size = report->end - sp;
  int result = -1;
  if (size <= 2048) {
    result = report_bytes(report, 2048);
  } else if (size <= 8192) {
    result = report_bytes(report, 8192);
  }
  if (result >= 0) return result;
  const __u64 start = sp & ~(__u64)(stack_page_size - 1);
  if (report->end - start <= 16 << 10) return report_pages(report, start, 16 << 10);
  if (report->end - start <= 64 << 10) return report_pages(report, start, 64 << 10);
  if (report->end - start <= 256 << 10) return report_pages(report, start, 256 << 10);
  return report_pages(report, start, largest_copy);
}

static __always_inline void end_call(struct Report* report, const struct CallPlace* place, struct QuickCalls* quick) {
  struct HitMessage* hit = &report->hit;
  const struct OpenCall* call = bpf_map_lookup_elem(&open_calls, place);
  if (!call || call->start_ns == 0 || call->return_address != hit->return_address) return;
  hit->duration_ns = hit->time_ns - call->start_ns;
  report->entry = call->entry;
  bpf_map_delete_elem(&open_calls, place);
  if (hit->duration_ns >= settings.slower_than_ns) {
    hit->roles = role_entry | role_exit | (hit->roles & role_tail_call);
    if (report_with_stack(report)) {
      __sync_fetch_and_add(&quick->calls, -1);
      return;
    }
    count_loss();
  }
  __u64 bucket = duration_bucket_of(hit->duration_ns);
  asm volatile("" : "+r"(bucket));
  if (bucket < duration_bucket_count) __sync_fetch_and_add(&quick->histogram[bucket], 1);
  __sync_fetch_and_add(&quick->total_ns, hit->duration_ns);
  if (hit->roles & role_tail_call) __sync_fetch_and_add(&quick->left_by_tail_call, 1);
  if (hit->duration_ns > quick->longest_ns) quick->longest_ns = hit->duration_ns;
}

static __always_inline void pair(struct Report* report) {
  const struct HitMessage* hit = &report->hit;
  const struct CallPlace place = {hit->sp, hit->tid, hit->function};
  struct QuickCalls* quick = bpf_map_lookup_elem(&quick_calls, &place.function);
  if (!quick) return;
  if (hit->roles & role_entry) {
    struct OpenCall* call = bpf_map_lookup_elem(&open_calls, &place);
    if (call && call->continues && call->return_address == hit->return_address) {
      call->continues = 0;
    } else {
      const struct OpenCall opened = {hit->time_ns, report->entry, hit->return_address, 0};
      __sync_fetch_and_add(&quick->calls, 1);
      if (bpf_map_update_elem(&open_calls, &place, &opened, BPF_ANY) != 0) count_loss();
    }
  }
  if (hit->roles & role_continuation) {
    struct OpenCall* call = bpf_map_lookup_elem(&open_calls, &place);
    const struct OpenCall moved = {0, 0, hit->return_address, 1};
    if (call) call->continues = 1;
    if (!call) bpf_map_update_elem(&open_calls, &place, &moved, BPF_ANY);
  }
  if (hit->roles & role_exit) end_call(report, &place, quick);
}

SEC("uprobe")
int on_probe(void* context) {
  const __u64 cookie = bpf_get_attach_cookie(context);
  struct task_struct* task = bpf_get_current_task_btf();
  struct Report report = {.registers = context};
  struct HitMessage* hit = &report.hit;
  hit->time_ns = bpf_ktime_get_ns();
  const struct bpf_pidns_info numbers = numbers_of(task, &settings.copier);
  hit->pid = numbers.tgid;
  hit->tid = numbers.pid;
  if (hit->pid != cookie >> cookie_process_shift) return 0; /* after a vfork, two processes share their probes */
  hit->function = (__u32)cookie >> cookie_function_shift;
  hit->roles = (__u8)cookie;
  if (hit->roles & role_loader) {
    const __u32 tid = hit->tid;
    bpf_map_update_elem(&signalled, &tid, &tid, BPF_ANY);
    bpf_send_signal_thread(settings.gate_signal);
    return 0;
  }

  hit->sp = register_at(context, settings.copier.sp_index);
  report.entry = register_at(context, settings.pc_index);
  if (settings.link_index != 0) {
    hit->return_address = register_at(context, settings.link_index) & ((1ULL << address_bits) - 1);
  } else {
    bpf_probe_read_user(&hit->return_address, sizeof hit->return_address, (const void*)hit->sp);
  }
  if (settings.slower_than_ns != 0) {
    pair(&report);
  } else if (hit->roles & role_entry ? !report_with_stack(&report)
                                     : bpf_ringbuf_output(&ring, hit, sizeof *hit, wake_flag(sizeof *hit)) != 0) {
    count_loss();
  }
  return 0;
}

char program_license[] SEC("license") = "Dual MIT/GPL";
