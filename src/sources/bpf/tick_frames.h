#pragma once

/* Copying the words of a runtime's frames that target/runtimes/tick_copy.h describes. */

#include "sources/bpf/messages.h"
#include "sources/bpf/python_frames.h"
#include "sources/bpf/task.h"
#include "sources/bpf/v8_frames.h"

_Static_assert(sizeof(struct FramesMessage) == sizeof(struct PageMessage), "it stands in place of one");
_Static_assert(sizeof(struct ObjectsMessage) == sizeof(struct PageMessage), "it stands in place of one");

enum { max_frames_pages = max_copied_frames / frames_per_page };

/* The recorder fills it. */
DEFINE_MAP(tick_layouts, BPF_MAP_TYPE_LRU_HASH, struct ProgramImage, struct TickLayout, 8192);

/* The program that includes this defines these. The ring buffer may be null. */
static __always_inline void* ring_for_tick_pages(void);
static __always_inline const volatile struct CopierSettings* copier_settings(void);

static __always_inline const struct TickLayout* current_tick_layout(void) {
  const struct mm_struct* memory = ((struct task_struct*)bpf_get_current_task_btf())->mm;
  const struct ProgramImage program = {memory->start_stack, memory->start_code};
  return bpf_map_lookup_elem(&tick_layouts, &program);
}

static __always_inline struct TickThread current_tick_thread(void) {
  struct task_struct* task = bpf_get_current_task_btf();
  const __u64* registers = (const __u64*)bpf_task_pt_regs(task);
  const __u64 sp = register_at(registers, copier_settings()->sp_index);
  return (struct TickThread){register_at(registers, copier_settings()->pc_index), sp,
                             register_at(registers, copier_settings()->fp_index), end_of_stack(task, sp)};
}

/* Global, so that its stack does not add to that of the calls that copy frames. */
__noinline int start_v8_cursor(struct FrameCursor* cursor) {
  return cursor ? v8_start_cursor(current_tick_thread(), cursor) : cursor_failed;
}

/* These two give a CursorStep. Each runtime has a line in both. */
static __always_inline int start_cursor(const struct TickLayout* layout, struct FrameCursor* cursor) {
  switch (layout->runtime) {
    case tick_of_python: return start_python_cursor((const void*)layout->words, cursor);
    case tick_of_v8: return start_v8_cursor(cursor);
    default: return cursor_failed;
  }
}

static __always_inline int next_frame(__u64 runtime, const struct TickLayout* layout, struct FrameCursor* cursor,
                                      struct CopiedFrame* frame) {
  switch (runtime) {
    case tick_of_python: return next_python_frame((const void*)layout->words, cursor, frame);
    case tick_of_v8: return next_v8_frame((const void*)layout->words, cursor, frame);
    default: return cursor_failed;
  }
}

/* Global, as are the next, so that the verifier follows each loop once. */
__noinline int fill_frames(const struct TickLayout* layout, struct FramesMessage* message) {
  if (!layout || !message) return 0;
  const __u64 runtime = layout->runtime;
  int step = cursor_has_frame;
  __u16 count = 0;
#pragma clang loop unroll(disable)
  for (; count < frames_per_page; ++count) {
    if ((step = next_frame(runtime, layout, &message->cursor, &message->frames[count])) != cursor_has_frame) break;
  }
  message->header.frame_count = count;
  message->header.last_step = step;
  return 0;
}

__noinline int send_new_objects(const struct TickLayout* layout, const struct FramesMessage* message) {
  if (!layout || !message || layout->runtime != tick_of_python) return 0;
#pragma clang loop unroll(disable)
  for (int i = 0; i < frames_per_page && i < message->header.frame_count; ++i)
    send_new_python_code((const void*)layout->words, &message->frames[i], message->header.tid);
  return 0;
}

/* All that the next page needs of a cursor. */
struct CursorPosition {
  __u64 words[3];
};

/* Returns whether more frames follow. */
static __always_inline int fill_frames_page(const struct TickLayout* layout, struct FramesMessage* message,
                                            int is_first, __u32 tid, struct CursorPosition* position) {
  message->header = (struct TickHeader){is_first ? first_frames_page : further_frames_page, tid, layout->runtime};
  *(struct CursorPosition*)message->cursor.words = *position;
  const int step = is_first ? start_cursor(layout, &message->cursor) : cursor_has_frame;
  message->header.last_step = step;
  if (step == cursor_has_frame) fill_frames(layout, message);
  *position = *(struct CursorPosition*)message->cursor.words;
  return message->header.last_step == cursor_has_frame;
}

__noinline int send_tick_frames(__u32 tid) {
  const struct TickLayout* layout = current_tick_layout();
  void* ring = layout ? ring_for_tick_pages() : 0;
  if (!ring) return 0;
  struct CursorPosition position = {0};
#pragma clang loop unroll(disable)
  for (int page = 0; page < max_frames_pages; ++page) {
    struct FramesMessage* message = bpf_ringbuf_reserve(ring, sizeof *message, 0);
    if (!message) break;
    const int has_more = fill_frames_page(layout, message, page == 0, tid, &position);
    send_new_objects(layout, message);
    bpf_ringbuf_submit(message, BPF_RB_NO_WAKEUP);
    if (!has_more) break;
  }
  return 0;
}
