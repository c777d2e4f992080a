#pragma once

/* What the BPF programs share: declaring a map, and reading the kernel's struct task_struct. A task is the
 * result of bpf_get_current_task_btf(), whose members can be loaded without a helper's call. */

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "sources/bpf/messages.h"

#define DEFINE_MAP(name, map_type, Key, Value, entries) \
  struct {                                              \
    __uint(type, map_type);                             \
    __uint(max_entries, entries);                       \
    __type(key, Key);                                   \
    __type(value, Value);                               \
  } name SEC(".maps")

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
  unsigned long start_code;
  unsigned long start_stack;
};
struct thread_struct {
  unsigned long fsbase; /* x86-64 */
  struct {
    unsigned long tp_value;
  } uw;               /* AArch64 */
  unsigned int vl[1]; /* AArch64: the bytes in an SVE register */
};
struct return_instance {
  unsigned long stack;
  unsigned long orig_ret_vaddr;
  struct return_instance* next;
};
struct uprobe_task {
  struct return_instance* return_instances;
};
struct task_struct {
  struct uprobe_task* utask;
  unsigned int __state;
  unsigned int flags;
  int pid;
  int tgid;
  struct mm_struct* mm;
  struct task_struct* group_leader;
  struct pid* thread_pid;
  unsigned long sas_ss_sp;
  unsigned long sas_ss_size;
  struct thread_struct thread;
};
#pragma clang attribute pop

enum {
  max_namespace_depth = 32,
  default_copy_size = 16 * stack_page_size, /* what is copied of a stack whose top is not known */
};

static inline __u64 register_at(const __u64* registers, __u32 index) {
  __u64 value = 0;
  bpf_probe_read_kernel(&value, sizeof value, registers + index);
  return value;
}

static __always_inline int read_user(__attribute__((unused)) void* context, __u64 address, void* bytes, __u32 size) {
  return bpf_probe_read_user(bytes, size, (const void*)address) == 0;
}

/* 0 for a task outside the recorder's namespace. */
static inline __u32 id_in_namespace(struct task_struct* task, __u64 pid_namespace) {
  struct pid* pid = BPF_CORE_READ(task, thread_pid);
  const unsigned int deepest = BPF_CORE_READ(pid, level);
  const char* numbers = (const char*)__builtin_preserve_access_index(&pid->numbers[0]);
  for (unsigned int level = 0; level <= deepest && level < max_namespace_depth; ++level) {
    const struct upid* entry = (const struct upid*)(numbers + level * bpf_core_type_size(struct upid));
    if (BPF_CORE_READ(entry, ns, ns.inum) == pid_namespace) return BPF_CORE_READ(entry, nr);
  }
  return 0;
}

/* Of the current task. The helper is quicker, but knows only the task's innermost namespace. */
static __always_inline struct bpf_pidns_info ids_in_namespace(struct task_struct* task,
                                                              const volatile struct CopierSettings* settings) {
  struct bpf_pidns_info numbers;
  if (bpf_get_ns_current_pid_tgid(settings->pid_namespace_device, settings->pid_namespace, &numbers, sizeof numbers) !=
      0) {
    numbers.tgid = id_in_namespace(BPF_CORE_READ(task, group_leader), settings->pid_namespace);
    numbers.pid = id_in_namespace(task, settings->pid_namespace);
  }
  return numbers;
}

static inline __u64 thread_pointer_of(struct task_struct* task) {
  if (bpf_core_field_exists(task->thread.fsbase)) return task->thread.fsbase;
  return bpf_core_field_exists(task->thread.uw.tp_value) ? BPF_CORE_READ(task, thread.uw.tp_value) : 0;
}

/* A thread library keeps the thread's descriptor just above its stack. */
static inline __u64 top_of_stack(struct task_struct* task) {
  const struct mm_struct* memory = task->mm;
  if (task->pid == task->tgid) return memory ? memory->start_stack : 0;
  return thread_pointer_of(task);
}

static inline __u64 vector_length_of(struct task_struct* task) {
  return bpf_core_field_exists(task->thread.vl) ? BPF_CORE_READ(task, thread.vl[0]) / sizeof(__u64) : 0;
}

static inline int is_on_alternate_stack(struct task_struct* task, __u64 sp) {
  return sp - task->sas_ss_sp < task->sas_ss_size;
}

/* Of the stack that holds `sp`. */
static inline __u64 end_of_stack(struct task_struct* task, __u64 sp) {
  if (is_on_alternate_stack(task, sp)) return BPF_CORE_READ(task, sas_ss_sp) + BPF_CORE_READ(task, sas_ss_size);
  const __u64 top = top_of_stack(task);
  return top - sp <= (__u64)max_stack_pages * stack_page_size ? top : sp + default_copy_size; /* such as on a fiber */
}
