#pragma once

#include "sources/bpf/task.h"
#include "target/runtimes/v8/tick_frames.h"

/* Global, so that the verifier checks it once. */
__noinline int next_v8_frame(const struct V8TickLayout* layout, struct FrameCursor* cursor, struct CopiedFrame* frame) {
  return layout && cursor && frame ? v8_next_frame(read_user, 0, layout, cursor, frame) : cursor_failed;
}
