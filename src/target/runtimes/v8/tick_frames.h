#pragma once

/* Noting which function each of V8's frames runs. It is C, for the BPF programs too.
 *
 * A frame holds a closure, which the collector may move within milliseconds. The closure's SharedFunctionInfo is in the
 * old heap. The frames of C++ in the chain give words that nothing asks for. */

#include <linux/types.h>

#include "target/runtimes/tick_copy.h"

struct V8TickLayout {
  __u64 closure_shared;
};

/* A CopiedFrame holds two pairs of a frame pointer and a SharedFunctionInfo. The second may be zeros. */
enum { v8_pairs = 2 };

/* The words of a FrameCursor. */
enum { v8_next_fp, v8_lowest_fp, v8_stack_end };

static inline __attribute__((always_inline)) int v8_start_cursor(struct TickThread thread, struct FrameCursor* cursor) {
  cursor->words[v8_next_fp] = thread.fp;
  cursor->words[v8_lowest_fp] = thread.sp;
  cursor->words[v8_stack_end] = thread.stack_end;
  return cursor_has_frame;
}

/* Gives 0 at the end of the chain. */
static inline __attribute__((always_inline)) int v8_next_pair(ReadTarget read, void* context,
                                                              const struct V8TickLayout* layout,
                                                              struct FrameCursor* cursor, __u64* pair) {
  enum { closure, context_or_marker, callers_fp, word_count };
  const __u64 fp = cursor->words[v8_next_fp];
  __u64* words = cursor->scratch;
  pair[0] = 0;
  pair[1] = 0;
  if (fp < cursor->words[v8_lowest_fp] || fp >= cursor->words[v8_stack_end] ||
      read(context, fp - 16, words, word_count * sizeof *words) == 0) {
    return 0;
  }
  cursor->words[v8_next_fp] = words[callers_fp];
  cursor->words[v8_lowest_fp] = fp + 16;
  pair[0] = fp;
  if ((words[closure] & words[context_or_marker] & 1) != 0)
    read(context, words[closure] - 1 + layout->closure_shared, &pair[1], sizeof *pair);
  return 1;
}

static inline __attribute__((always_inline)) int v8_next_frame(ReadTarget read, void* context,
                                                               const struct V8TickLayout* layout,
                                                               struct FrameCursor* cursor, struct CopiedFrame* frame) {
  if (v8_next_pair(read, context, layout, cursor, &frame->words[0]) == 0) return cursor_at_end;
  v8_next_pair(read, context, layout, cursor, &frame->words[2]);
  return cursor_has_frame;
}
