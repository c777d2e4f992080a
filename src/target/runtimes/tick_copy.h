#pragma once

/* The few words of a runtime's heap that are copied with each sample, because they change before the recorder could
 * read them. It is C, for the BPF programs and the samplers too.
 *
 * A runtime that needs such words has a tick_frames.h, with a function that starts a FrameCursor and one that gives
 * the next CopiedFrame. */

#include <linux/types.h>

enum TickRuntime { tick_of_none, tick_of_python, tick_of_v8 };

enum { max_copied_frames = 3936, cursor_scratch_words = 16 };

/* What those functions must know of a process. */
struct TickLayout {
  __u64 runtime;   /* a TickRuntime */
  __u64 words[11]; /* that runtime's own struct */
};

struct TickThread {
  __u64 pc;
  __u64 sp;
  __u64 fp;
  __u64 stack_end;
};

/* Its runtime defines what these mean. */
struct FrameCursor {
  __u64 words[3];
  __u64 scratch[cursor_scratch_words]; /* within one call, since a BPF program has little stack */
};

struct CopiedFrame {
  __u64 words[4];
};

/* A part of the heap that the recorder is to have a copy of. */
struct ObjectExtent {
  __u64 address;
  __u64 size;
};

enum CursorStep { cursor_at_end, cursor_has_frame, cursor_failed };

/* Gives 0 unless it has read all `size` bytes. */
typedef int (*ReadTarget)(void* context, __u64 address, void* bytes, __u32 size);
