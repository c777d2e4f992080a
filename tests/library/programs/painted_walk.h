#pragma once

/* Walks on a painted stack, to see how much of it they use. */

#include <stddef.h>
#include <stdint.h>
#include <unspool/unspool.h>

#include "machine.h"

enum entry_point { by_backtrace, by_backtrace_from, by_walk, by_walk_from, by_capture, entry_point_count };

struct painted_walk {
  void* pcs[256];
  int count;
  unspool_end end; /* the two backtraces leave it alone */
  unsigned stack_bytes;
};

/* It never stops the walk, so that one without an end hangs. */
static int keep_frame(const unspool_frame* frame, void* data) {
  struct painted_walk* walk = (struct painted_walk*)data;
  if (walk->count < 256) walk->pcs[walk->count++] = frame->pc;
  return 0;
}

__attribute__((noinline, unused)) static void walk_painted(enum entry_point entry, const void* context,
                                                           struct painted_walk* walk) {
  enum { painted_words = 768 };
  const uint64_t paint = 0xa5c3a5c3a5c3a5c3;
  volatile uint64_t* sp;
  __asm__ volatile(READ_SP : "=r"(sp) : : "memory");
  for (int i = 1; i <= painted_words; ++i) sp[-i] = paint;
  walk->count = 0;
  if (entry == by_backtrace) {
    walk->count = unspool_backtrace(walk->pcs, 256);
  } else if (entry == by_backtrace_from) {
    walk->count = unspool_backtrace_from(context, walk->pcs, 256);
  } else if (entry == by_capture) {
    walk->count = unspool_capture(NULL, walk->pcs, 256, &walk->end);
  } else {
    walk->end = unspool_walk(entry == by_walk ? NULL : context, keep_frame, walk);
  }
  int used = painted_words;
  while (used > 0 && sp[-used] == paint) --used;
  walk->stack_bytes = 8 * used;
}
