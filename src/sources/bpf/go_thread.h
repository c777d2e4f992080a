#pragma once

/* Finding the current thread's GoThread from a BPF program, in any process and with no help from the recorder. */

#include "sources/bpf/task.h"
#include "target/runtimes/go/thread_state.h"

enum {
  usual_g_offset = -8, /* from the thread pointer */
  searched_tls_words = 512,
};

struct ProgramKey {
  __u64 start_of_stack; /* differs after an exec */
  __u64 pid;
};

struct TlsSearch {
  __s32 g_offset; /* 0 until it is found */
  __u32 misses;
};

/* Where C code has thread-local variables too, Go's lies further down. */
DEFINE_MAP(tls_searches, BPF_MAP_TYPE_LRU_HASH, struct ProgramKey, struct TlsSearch, 4096);

static __always_inline __u64 user_word(__u64 address) {
  __u64 word = 0;
  read_user(0, address, &word, sizeof word);
  return word;
}

/* Global, so that the verifier checks each of these once. */
__noinline int read_go_thread_of(__u64 g, struct GoThread* thread) {
  return thread && read_go_thread(read_user, 0, g, thread);
}

__noinline int find_g_offset(__u64 thread_pointer, struct GoThread* thread) {
#pragma clang loop unroll(disable)
  for (int offset = -8; offset >= -8 * searched_tls_words; offset -= 8) {
    if (read_go_thread_of(user_word(thread_pointer + offset), thread)) return offset;
  }
  return 0;
}

/* Go's code keeps g in a register. C code may use that, but on x86-64 there is also a thread-local variable. Most
 * programs have none, so it is sought ever more rarely. */
static __always_inline int find_go_thread(struct task_struct* task, __u64 g_register, struct GoThread* thread) {
  const __u64 thread_pointer = bpf_core_field_exists(task->thread.fsbase) ? BPF_CORE_READ(task, thread.fsbase) : 0;
  if (thread_pointer == 0) return read_go_thread_of(g_register, thread);
  if (read_go_thread_of(user_word(thread_pointer + usual_g_offset), thread)) return 1;
  const struct ProgramKey key = {BPF_CORE_READ(task, mm, start_stack), bpf_get_current_pid_tgid() >> 32};
  struct TlsSearch* search = bpf_map_lookup_elem(&tls_searches, &key);
  if (!search) {
    const struct TlsSearch first = {0, 1};
    bpf_map_update_elem(&tls_searches, &key, &first, BPF_ANY);
  } else if (search->g_offset != 0) {
    if (read_go_thread_of(user_word(thread_pointer + search->g_offset), thread)) return 1;
  } else if (read_go_thread_of(g_register, thread)) {
    const int offset = find_g_offset(thread_pointer, thread);
    search->g_offset = offset != 0 ? offset : usual_g_offset; /* either way the search is over */
    return 1;
  } else {
    if (++search->misses < 4 || (search->misses & (search->misses - 1)) != 0) return 0;
    const int offset = find_g_offset(thread_pointer, thread);
    if (offset != 0) search->g_offset = offset;
    return offset != 0;
  }
  return read_go_thread_of(g_register, thread);
}

struct StackPart {
  __u64 start;
  __u64 end;
};

/* A thread that Go has started without libc has its thread pointer in its m, and no C code to call it back. */
static __always_inline int has_c_thread(struct task_struct* task, const struct GoThread* thread) {
  return !bpf_core_field_exists(task->thread.fsbase) ||
         BPF_CORE_READ(task, thread.fsbase) - thread->m >= stack_page_size;
}

static __always_inline __u64 end_of_system_stack(struct task_struct* task, const struct GoThread* thread, __u64 sp) {
  if (has_c_thread(task, thread) || is_on_alternate_stack(task, sp)) return end_of_stack(task, sp);
  return thread->system_top - sp <= (__u64)max_stack_pages * stack_page_size ? thread->system_top : sp;
}

/* What a walk of a Go thread needs: the stack that it is on, from `sp`, and one other. */
static __always_inline void find_go_stacks(struct task_struct* task, const struct GoThread* thread, __u64 sp,
                                           __u64* end, struct StackPart* other) {
  if (is_on_goroutine_stack(thread, sp)) {
    *end = thread->stack_top;
    if (has_c_thread(task, thread))
      *other = (struct StackPart){thread->system_sp, end_of_system_stack(task, thread, thread->system_sp)};
  } else {
    *end = end_of_system_stack(task, thread, sp);
    *other = (struct StackPart){start_of_goroutine_copy(thread), thread->stack_top};
  }
}
