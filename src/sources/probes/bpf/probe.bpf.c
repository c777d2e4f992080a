/* At the entries and exits of traced functions. Without a threshold it reports each, an entry with its stack. With one
 * it pairs them itself, as collect/call_tracker.cc does, and copies a stack only at the exit of a slow call, where the
 * callers' frames are as they were at the entry. It also counts each task's open calls, so that
 * sources/bpf/copy_stack.bpf.c can sample just those. A further program notices new processes. */

#include "sources/bpf/go_thread.h"
#include "sources/bpf/task.h"
#include "sources/bpf/tick_frames.h"
#include "sources/probes/bpf/hold.h"
#include "sources/probes/bpf/messages.h"
#include "sources/probes/covered_time.h"
#include "sources/probes/probe_roles.h"

enum { largest_copy = 1 << 20, ring_size = 32 << 20, address_bits = 48, most_open_calls = 1 << 16 };

const volatile struct TracerSettings settings = {0};

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, ring_size);
} ring SEC(".maps");

DEFINE_MAP(lost, BPF_MAP_TYPE_ARRAY, __u32, __u64, 1);

struct CallKey {
  __u64 position; /* sp, or for a goroutine its distance from the top of the stack */
  struct Task task;
};

struct OpenCall {
  __u64 start_ns; /* 0 for a call that began at another sp, and cannot be timed */
  __u64 entry;
  __u64 return_address;
  __u64 covered_ns; /* at its start */
  __u64 held_ns;    /* likewise */
  __u32 roles;      /* of its entry */
  __u16 continues;
  __u16 has_jumped;
};

/* Calls that never return are forgotten in time. */
DEFINE_MAP(open_calls, BPF_MAP_TYPE_LRU_HASH, struct CallKey, struct OpenCall, most_open_calls);

struct Registers {
  __u64 words[max_kernel_registers];
};

/* Of the open calls, if their arguments are kept. Otherwise the loader shrinks it. */
DEFINE_MAP(entry_registers, BPF_MAP_TYPE_LRU_HASH, struct CallKey, struct Registers, most_open_calls);

static struct Registers no_registers; /* too large for the stack */

/* A call that never returns counts until another takes its place, which at worst has its task sampled in vain. */
DEFINE_MAP(call_counts, BPF_MAP_TYPE_LRU_HASH, struct Task, struct CallCount, most_open_calls);

DEFINE_MAP(quick_calls, BPF_MAP_TYPE_ARRAY, __u32, struct QuickCalls, calibration_function + 1);

DEFINE_MAP(covered_times, BPF_MAP_TYPE_LRU_HASH, struct Task, struct CoveredTime, 1 << 14);

/* How long each task has been held in all. Calls are timed by a clock that leaves this out. */
DEFINE_MAP(held_times, BPF_MAP_TYPE_LRU_HASH, struct Task, __u64, 1 << 14);

/* By thread, the goroutine that is held with it. The tracer deletes them. */
DEFINE_MAP(held_goroutines, BPF_MAP_TYPE_LRU_HASH, __u32, struct Task, 1 << 10);

DEFINE_MAP(processes, BPF_MAP_TYPE_HASH, __u32, struct ProbedProcess, 1 << 14);

/* For each task that has asked for probes, a number that changes with an exec and when its id is used again. */
DEFINE_MAP(known_tasks, BPF_MAP_TYPE_LRU_HASH, __u32, __u64, 1 << 14);

DEFINE_MAP(return_sites, BPF_MAP_TYPE_LRU_HASH, struct ReturnSite, struct ReturnSiteState, 1 << 14);

struct Report {
  struct HitMessage hit;
  const __u64* registers;
  __u64 entry;
  struct GoThread go;
};

static void count_loss(void) {
  const __u32 key = 0;
  __u64* count = bpf_map_lookup_elem(&lost, &key);
  if (count) __sync_fetch_and_add(count, 1);
}

/* The reader is woken each time that another share of the ring buffer has been written. */
static __u64 wake_flag(__u64 size) {
  const __u64 written = bpf_ringbuf_query(&ring, BPF_RB_PROD_POS);
  return written % settings.copier.wakeup_watermark < size + BPF_RINGBUF_HDR_SZ ? BPF_RB_FORCE_WAKEUP
                                                                                : BPF_RB_NO_WAKEUP;
}

static __always_inline void submit(struct EntryMessage* message, const struct Report* report, __u64 room) {
  message->hit = report->hit;
  bpf_probe_read_kernel(message->registers, settings.copier.registers_size, report->registers);
  message->registers[settings.copier.pc_index] = report->entry;
  message->registers[settings.copier.sp_index] = report->hit.sp;
  message->go = report->go;
  message->vector_length = vector_length_of(bpf_get_current_task_btf());
  if (settings.slower_than_ns == 0) message->hit.time_ns = bpf_ktime_get_ns(); /* the copy is no part of the call */
  bpf_ringbuf_submit(message, wake_flag(sizeof *message + room));
}

/* The ring buffer takes only constant sizes. These give 0 if it is full, and less if the stack has a hole. */
static __always_inline int report_bytes(const struct Report* report, __u64 size, __u64 room) {
  struct EntryMessage* message = bpf_ringbuf_reserve(&ring, sizeof *message + room, 0);
  if (!message) return 0;
  asm volatile("" : "+r"(size)); /* so that the verifier sees the bound */
  if (size > room || bpf_probe_read_user(message + 1, (__u32)size, (const void*)report->hit.sp) != 0) {
    bpf_ringbuf_discard(message, BPF_RB_NO_WAKEUP);
    return -1;
  }
  message->stack_address = report->hit.sp;
  message->stack_size = size;
  message->other_size = 0;
  submit(message, report, room);
  return 1;
}

static __always_inline __u64 whole_pages(__u64 size) { return (size + stack_page_size - 1) & -(__u64)stack_page_size; }

static __always_inline int report_pages(const struct Report* report, struct StackPart first, __u64 other_start,
                                        __u64 total, __u64 room) {
  struct EntryMessage* message = bpf_ringbuf_reserve(&ring, sizeof *message + room, 0);
  if (!message) return 0;
  const __u64 start = first.start;
  const __u64 first_size = whole_pages(first.end - start);
  const __u64 jump = other_start - (start + first_size);
  __u64 size = 0;
#pragma clang loop unroll(disable)
  for (; size < room && size < total; size += stack_page_size) {
    __u64 is_in_first = (__s64)(size - first_size) >> 63; /* all ones or none: no branch for the verifier to follow */
    asm volatile("" : "+r"(is_in_first));
    bpf_probe_read_user((char*)(message + 1) + size, stack_page_size,
                        (const void*)(start + size + (jump & ~is_in_first)));
  }
  message->stack_address = start;
  message->stack_size = first_size;
  message->other_address = other_start;
  message->other_size = total - first_size;
  submit(message, report, room);
  return 1;
}

static __noinline int report_stacks(struct Report* report) {
  struct task_struct* task = bpf_get_current_task_btf();
  const __u64 sp = report->hit.sp;
  __u64 end = 0;
  struct StackPart other = {0, 0};
  if (report->go.m != 0) {
    find_go_stacks(task, &report->go, sp, &end, &other);
  } else {
    end = end_of_stack(task, sp);
  }
  other.start &= -(__u64)stack_page_size;
  const __u64 other_size = whole_pages(other.end - other.start);
  const __u64 size = end - sp;
  int result = -1;
  if (other_size == 0 && size <= 2048) {
    result = report_bytes(report, size, 2048);
  } else if (other_size == 0 && size <= 8192) {
    result = report_bytes(report, size, 8192);
  }
  if (result >= 0) return result;
  const struct StackPart first = {sp & -(__u64)stack_page_size, end};
  const __u64 total = whole_pages(end - first.start) + other_size;
  if (total <= 16 << 10) return report_pages(report, first, other.start, total, 16 << 10);
  if (total <= 64 << 10) return report_pages(report, first, other.start, total, 64 << 10);
  if (total <= 256 << 10) return report_pages(report, first, other.start, total, 256 << 10);
  return report_pages(report, first, other.start, total, largest_copy);
}

static __always_inline void* ring_for_tick_pages(void) { return &ring; }
static __always_inline const volatile struct CopierSettings* copier_settings(void) { return &settings.copier; }

/* The calls are not nested, since all frames together may have 512 bytes. */
static __always_inline int report_with_stack(struct Report* report) {
  find_go_thread(bpf_get_current_task_btf(), register_at(report->registers, settings.copier.go_g_index), &report->go);
  send_tick_frames(report->hit.tid);
  return report_stacks(report);
}

static __always_inline struct Task task_of(const struct HitMessage* hit, __u32 function) {
  return (struct Task){hit->goroutine, hit->goroutine != 0 ? hit->pid : hit->tid, function};
}

static __always_inline struct CoveredTime* covered_time_of(const struct Task* task) {
  struct CoveredTime* covered = bpf_map_lookup_elem(&covered_times, task);
  if (covered) return covered;
  const struct CoveredTime none = {0, 0};
  bpf_map_update_elem(&covered_times, task, &none, BPF_ANY);
  return bpf_map_lookup_elem(&covered_times, task);
}

/* Global, so that the verifier checks it once. */
__noinline int count_call(__u64 goroutine, __u32 id, __u64 time_ns, int begins) {
  const struct Task task = {goroutine, id, 0};
  struct CallCount* calls = bpf_map_lookup_elem(&call_counts, &task);
  const struct CallCount first = {1, time_ns};
  if (!calls) {
    if (begins) bpf_map_update_elem(&call_counts, &task, &first, BPF_ANY);
  } else if (calls->count != 0) {
    calls->count += begins ? 1 : -1;
  } else if (begins) {
    *calls = first;
  }
  return 0;
}

/* These two have frames of their own. That of the program must leave room for those of a hold, in 512 bytes. */
static __noinline void add_untimed_call(const struct CallKey* call_key, __u64 return_address, __u16 continues) {
  const struct OpenCall call = {.return_address = return_address, .continues = continues};
  bpf_map_update_elem(&open_calls, call_key, &call, BPF_ANY);
}

static __noinline void begin_call(const struct Report* report, const struct CallKey* call_key, __u64 now_ns,
                                  __u64 covered_ns) {
  const struct HitMessage* hit = &report->hit;
  const struct OpenCall call = {
      now_ns, report->entry, hit->return_address, covered_ns, hit->time_ns - now_ns, hit->roles, 0, 0};
  if (bpf_map_update_elem(&open_calls, call_key, &call, BPF_ANY) != 0) count_loss();
  if (!settings.keeps_arguments) return;
  bpf_map_update_elem(&entry_registers, call_key, &no_registers, BPF_ANY);
  struct Registers* kept = bpf_map_lookup_elem(&entry_registers, call_key);
  if (kept) bpf_probe_read_kernel(kept, settings.copier.registers_size, report->registers);
}

static __always_inline int report_slow_call(struct Report* report, const struct CallKey* call_key) {
  if (settings.keeps_arguments) {
    report->registers = bpf_map_lookup_elem(&entry_registers, call_key);
    if (!report->registers) return 0;
  }
  return report_with_stack(report);
}

static __always_inline void end_call(struct Report* report, const struct CallKey* call_key, struct QuickCalls* quick,
                                     struct CoveredTime* covered, __u64 now_ns) {
  struct HitMessage* hit = &report->hit;
  const struct OpenCall* call = bpf_map_lookup_elem(&open_calls, call_key);
  if (!call || call->start_ns == 0 || call->start_ns >= now_ns || call->return_address != hit->return_address) return;
  hit->duration_ns = now_ns - call->start_ns;
  hit->held_ns = hit->time_ns - now_ns - call->held_ns;
  hit->roles = role_entry | role_exit | (call->roles & role_hides_values);
  report->entry = call->entry;
  __sync_fetch_and_add(&quick->total_ns, cover_call(covered, call->covered_ns, call->start_ns, now_ns));
  bpf_map_delete_elem(&open_calls, call_key);
  count_call(hit->goroutine, call_key->task.id, hit->time_ns, 0);
  const int is_slow = hit->duration_ns >= settings.slower_than_ns;
  const int is_reported = is_slow && report_slow_call(report, call_key);
  if (settings.keeps_arguments) bpf_map_delete_elem(&entry_registers, call_key);
  if (is_reported) {
    __sync_fetch_and_add(&quick->calls, -1);
    return;
  }
  if (is_slow) count_loss();
  __u64 bucket = duration_bucket_of(hit->duration_ns);
  asm volatile("" : "+r"(bucket));
  if (bucket < duration_bucket_count) __sync_fetch_and_add(&quick->histogram[bucket], 1);
  if (hit->duration_ns > quick->longest_ns) quick->longest_ns = hit->duration_ns;
}

static __always_inline void pair(struct Report* report, const struct CallKey* call_key) {
  const struct HitMessage* hit = &report->hit;
  struct QuickCalls* quick = bpf_map_lookup_elem(&quick_calls, &call_key->task.function);
  struct CoveredTime* covered = covered_time_of(&call_key->task);
  if (!quick || !covered) return count_loss();
  const struct Task task = task_of(hit, 0);
  const __u64* held_ns = bpf_map_lookup_elem(&held_times, &task);
  const __u64 now_ns = hit->time_ns - (held_ns ? *held_ns : 0);
  if (hit->roles & role_entry) {
    struct OpenCall* call = bpf_map_lookup_elem(&open_calls, call_key);
    if (call && call->continues && call->return_address == hit->return_address) {
      call->continues = 0;
    } else {
      if (!call || call->start_ns == 0) count_call(hit->goroutine, task.id, hit->time_ns, 1);
      __sync_fetch_and_add(&quick->calls, 1);
      begin_call(report, call_key, now_ns, covered->total_ns);
    }
  }
  if (hit->roles & role_continuation) {
    struct OpenCall* call = bpf_map_lookup_elem(&open_calls, call_key);
    if (call) call->continues = 1;
    if (!call) add_untimed_call(call_key, hit->return_address, 1);
  }
  if (hit->roles & (role_exit | role_return)) end_call(report, call_key, quick, covered, now_ns);
}

static __always_inline void hold_for(const struct HitMessage* hit, enum HoldReason reason) {
  const struct Task task = task_of(hit, 0);
  if (hit->goroutine != 0) bpf_map_update_elem(&held_goroutines, &hit->tid, &task, BPF_ANY);
  hold_thread((__u64)hit->pid << 32 | hit->tid, reason, hit->function, hit->return_address);
}

static __always_inline struct ReturnSiteState* return_site_of(const struct HitMessage* hit, __u32 layout) {
  const struct ReturnSite site = {hit->return_address, hit->pid, layout, hit->function};
  struct ReturnSiteState* state = bpf_map_lookup_elem(&return_sites, &site);
  if (state) return state;
  const struct ReturnSiteState unsettled = {0, 0};
  bpf_map_update_elem(&return_sites, &site, &unsettled, BPF_NOEXIST);
  return bpf_map_lookup_elem(&return_sites, &site);
}

/* The first call from each site waits until its return address has a probe. */
static __always_inline void await_return(const struct HitMessage* hit, const struct CallKey* call_key, __u32 layout) {
  if (settings.slower_than_ns == 0) add_untimed_call(call_key, hit->return_address, 0);
  struct OpenCall* call = bpf_map_lookup_elem(&open_calls, call_key);
  struct ReturnSiteState* site = return_site_of(hit, layout);
  if (!call || !site) return;
  call->has_jumped = 1;
  site->stray_hits = 0;
  if (!site->is_settled) hold_for(hit, hold_new_return_site);
}

/* Other paths may lead to a return address too, such as a catch block's. After a return the address is still in its
 * slot, unless the kernel has made the probe a five-byte call. */
static __always_inline int has_returned(const struct HitMessage* hit, const struct CallKey* call_key, __u64 slot) {
  const struct OpenCall* call = bpf_map_lookup_elem(&open_calls, call_key);
  if (!call || !call->has_jumped || call->return_address != hit->return_address) return 0;
  if (settings.slower_than_ns == 0) bpf_map_delete_elem(&open_calls, call_key);
  return slot == hit->return_address || slot == hit->return_address + 5;
}

static __always_inline int take_hit(void* context) {
  const union ProbeCookie cookie = {bpf_get_attach_cookie(context)};
  struct Report report = {.registers = context};
  struct HitMessage* hit = &report.hit;
  hit->time_ns = bpf_ktime_get_ns();
  const struct bpf_pidns_info numbers = ids_in_namespace(bpf_get_current_task_btf(), &settings.copier);
  hit->pid = numbers.tgid;
  hit->tid = numbers.pid;
  /* After a vfork, two processes share their probes. */
  const struct ProbedProcess* process = bpf_map_lookup_elem(&processes, &hit->pid);
  if (!process || process->generation != cookie.parts.generation ||
      cookie.parts.owner != (process->has_probes_per_thread ? hit->tid : hit->pid))
    return 0;
  const __u32 layout = process->layout;
  const __u32 roles = cookie.parts.roles;
  hit->function = cookie.parts.function;
  hit->roles = roles;
  if (roles & role_loader) hold_for(hit, hold_loader);
  if (roles & role_thread_exit && hit->tid == hit->pid) hold_for(hit, hold_leader_exit);
  if (roles & role_vfork) hold_for(hit, hold_vfork);
  if (roles & hook_roles) return 0;

  hit->sp = register_at(context, settings.copier.sp_index);
  if (roles & (role_exit | role_return)) hit->result = register_at(context, settings.result_index);
  report.entry = register_at(context, settings.copier.pc_index);
  if (settings.link_index != 0) {
    hit->return_address = register_at(context, settings.link_index) & ((1ULL << address_bits) - 1);
  } else {
    if (roles & (role_return | role_call_site)) hit->sp -= sizeof hit->return_address;
    bpf_probe_read_user(&hit->return_address, sizeof hit->return_address, (const void*)hit->sp);
  }
  __u64 position = hit->sp;
  if (roles & role_in_goroutine) {
    hit->goroutine = register_at(context, settings.copier.go_g_index);
    position = user_word(hit->goroutine + __builtin_offsetof(struct GoStack, top)) - hit->sp;
  }
  const struct CallKey call_key = {position, task_of(hit, hit->function)};
  if (roles & role_call_site) {
    /* The instruction may also be where the last call returns to, and that probe may come second. */
    struct OpenCall* left = bpf_map_lookup_elem(&open_calls, &call_key);
    if (left && left->return_address != report.entry) left->has_jumped = 0;
    return 0;
  }
  if (roles & role_return) {
    const __u64 slot = hit->return_address;
    hit->return_address = report.entry;
    if (!has_returned(hit, &call_key, slot)) {
      struct ReturnSiteState* site = return_site_of(hit, layout);
      if (site && ++site->stray_hits % max_stray_hits == 0) hold_for(hit, hold_idle_return_site);
      return 0;
    }
  }
  if (settings.slower_than_ns != 0) {
    pair(&report, &call_key);
  } else if (roles & role_entry ? !report_with_stack(&report)
                                : bpf_ringbuf_output(&ring, hit, sizeof *hit, wake_flag(sizeof *hit)) != 0) {
    count_loss();
  }
  if (roles & role_tail_call) await_return(hit, &call_key, layout);
  if (bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > ring_size / 2) hold_for(hit, hold_backlog);
  return 0;
}

/* A program is loaded for one kind of link. */
SEC("uprobe")
int on_single_probe(void* context) { return take_hit(context); }

SEC("uprobe")
int on_multiple_probe(void* context) { return take_hit(context); }

struct task_struct___identity {
  __u64 start_time;
  __u64 self_exec_id;
} __attribute__((preserve_access_index));

static __always_inline int is_new(struct task_struct* task, __u32 id) {
  const struct task_struct___identity* fields = (const void*)task;
  const __u64 identity = BPF_CORE_READ(fields, start_time) + BPF_CORE_READ(fields, self_exec_id);
  const __u64* known = bpf_map_lookup_elem(&known_tasks, &id);
  if (known && *known == identity) return 0;
  bpf_map_update_elem(&known_tasks, &id, &identity, BPF_ANY);
  return 1;
}

/* After a fork or an exec, a process cannot make a call without a page fault. */
SEC("perf_event")
int on_page_fault(__attribute__((unused)) void* context) {
  struct task_struct* task = bpf_get_current_task_btf();
  const struct bpf_pidns_info numbers = ids_in_namespace(task, &settings.copier);
  const __u64 ids = (__u64)numbers.tgid << 32 | numbers.pid;
  const struct ProbedProcess* process = bpf_map_lookup_elem(&processes, &numbers.tgid);
  if (is_new(BPF_CORE_READ(task, group_leader), numbers.tgid)) {
    hold_thread(ids, hold_new_process, 0, 0);
  } else if (process && process->has_probes_per_thread && is_new(task, numbers.pid)) {
    hold_thread(ids, hold_new_thread, 0, 0);
  } else {
    wait_if_awaited(numbers.pid);
  }
  return 0;
}

char program_license[] SEC("license") = "Dual MIT/GPL";
