#pragma once

/* Reading the state of a thread that Go's runtime runs on. It is C, for the BPF programs and the sampler too.
 *
 * A struct g describes a stack, and a struct m a thread. Each thread has a system stack, g0, for the scheduler, the
 * collector and C code, and runs at most one goroutine, curg. */

#include <linux/types.h>

#include "target/runtimes/tick_copy.h"

/* All zeros for a thread that is not Go's. */
struct GoThread {
  __u64 m;
  __u64 system_g;
  __u64 system_sp; /* where the system stack is entered: below the frames of C code that has called back into Go */
  __u64 system_top;
  __u64 goroutine; /* 0 if it runs none, and then so is the rest */
  __u64 stack_bottom;
  __u64 stack_top;
  __u64 saved_sp; /* of the goroutine, when it last left its stack */
  __u64 saved_pc;
};

/* The start of a struct g, which is the same from Go 1.18 to 1.26. */
struct GoStack {
  __u64 bottom;
  __u64 top;
  __u64 guard;
  __u64 unused[3];
  __u64 m;
  __u64 saved_sp;
  __u64 saved_pc;
};

enum { go_first_curg_offset = 184 }; /* in a struct m; it is the next word before Go 1.25 */

static inline __attribute__((always_inline)) int read_go_stack(ReadTarget read, void* context, __u64 g,
                                                               struct GoStack* stack) {
  return g >= 0x10000 && g % 8 == 0 && read(context, g, stack, sizeof *stack) && stack->bottom < stack->top &&
         stack->top - stack->bottom <= 1ULL << 31 && stack->m >= 0x10000 && stack->m % 8 == 0;
}

/* A system stack's guard lies just above its bottom. That tells it from a C++ object that starts with a vector, whose
 * third word is at or above its second. */
static inline __attribute__((always_inline)) int is_go_system_stack(const struct GoStack* stack) {
  return stack->guard - stack->bottom < 16384 && stack->guard < stack->top;
}

/* `g` may be any word. It counts as one of the thread's g's only if that and its m point to each other as they must. */
static inline __attribute__((always_inline)) int read_go_thread(ReadTarget read, void* context, __u64 g,
                                                                struct GoThread* thread) {
  struct GoStack stack;
  __u64 words[2];
  if (!read_go_stack(read, context, g, &stack)) return 0;
  const __u64 m = stack.m;
  if (!read(context, m, words, sizeof words[0]) || !read_go_stack(read, context, words[0], &stack) || stack.m != m ||
      !is_go_system_stack(&stack))
    return 0;
  const struct GoThread idle = {m, words[0], stack.saved_sp, stack.top, 0, 0, 0, 0, 0};
  *thread = idle;
  if (!read(context, m + go_first_curg_offset, words, sizeof words)) return 1;
  for (int i = 0; i < 2; ++i) { /* NOLINT(modernize-loop-convert): it is C */
    if (words[i] == idle.system_g || !read_go_stack(read, context, words[i], &stack) || stack.m != m) continue;
    thread->goroutine = words[i];
    thread->stack_bottom = stack.bottom;
    thread->stack_top = stack.top;
    thread->saved_sp = stack.saved_sp;
    thread->saved_pc = stack.saved_pc;
    break;
  }
  return 1;
}

static inline int is_on_goroutine_stack(const struct GoThread* thread, __u64 sp) {
  return sp - thread->stack_bottom < thread->stack_top - thread->stack_bottom;
}

/* From where to copy the goroutine's stack while the thread is on another. The saved sp may be out of date in a signal
 * handler and in the vDSO, so it serves only to spare most of a large stack. */
static inline __u64 start_of_goroutine_copy(const struct GoThread* thread) {
  const __u64 small_stack = 32 << 10;
  const __u64 margin = 8 << 10;
  return thread->stack_top - thread->stack_bottom > small_stack &&
                 is_on_goroutine_stack(thread, thread->saved_sp - margin)
             ? thread->saved_sp - margin
             : thread->stack_bottom;
}
