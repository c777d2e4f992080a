#pragma once

/* What copying CPython's frames takes in a BPF program: loops that the verifier can follow, and two caches. */

#include "sources/bpf/task.h"
#include "target/runtimes/python/tick_frames.h"

enum { seek_steps = 64, seen_code_count = 1 << 15 };

struct PythonThread {
  __u64 state;
  __u64 ticks_to_skip; /* after a long search that has found none */
};

DEFINE_MAP(python_threads, BPF_MAP_TYPE_LRU_HASH, __u64, struct PythonThread, 4096);

/* The code objects that the recorder has been sent, each at its own hash. */
DEFINE_MAP(seen_code, BPF_MAP_TYPE_ARRAY, __u32, __u64, seen_code_count);

static __always_inline void* ring_for_tick_pages(void);

/* These are global, so that the verifier checks each once. */
__noinline int seek_python_thread_once(const struct PythonLayout* layout, struct FrameCursor* cursor, __u64 pointer) {
  return layout && cursor ? python_seek_thread(read_user, 0, layout, pointer, cursor) : cursor_failed;
}

__noinline int seek_python_thread(const struct PythonLayout* layout, struct FrameCursor* cursor, __u64 pointer) {
  int step = cursor_failed;
  for (int i = 0; i < seek_steps; ++i) {
    if ((step = seek_python_thread_once(layout, cursor, pointer)) != python_seeks_on) break;
  }
  return step;
}

__noinline int start_python_cursor(const struct PythonLayout* layout, struct FrameCursor* cursor) {
  if (!layout || !cursor) return cursor_failed;
  const __u64 pointer = thread_pointer_of(bpf_get_current_task_btf());
  const __u64 id = bpf_get_current_pid_tgid();
  struct PythonThread* known = bpf_map_lookup_elem(&python_threads, &id);
  if (known && python_start_cursor(read_user, 0, layout, known->state, pointer, cursor)) return cursor_has_frame;
  if (known && known->ticks_to_skip > 0) {
    --known->ticks_to_skip;
    return cursor_failed;
  }
  python_start_search(layout, cursor);
  struct PythonThread found = {0, 0};
  int step = python_seeks_on;
  for (; found.ticks_to_skip < max_python_threads / seek_steps; ++found.ticks_to_skip) {
    if ((step = seek_python_thread(layout, cursor, pointer)) != python_seeks_on) break;
  }
  if (step == cursor_has_frame) found = (struct PythonThread){cursor->scratch[python_found_state], 0};
  bpf_map_update_elem(&python_threads, &id, &found, BPF_ANY);
  return step == python_seeks_on ? cursor_failed : step;
}

static __always_inline void copy_object(struct ObjectsMessage* message, int index, __u32 offset, __u32 room) {
  struct ObjectExtent* object = &message->objects[index];
  __u64 size = object->size;
  if (size > room) size = room;
  __asm__ volatile("" : "+r"(size)); /* so that the verifier sees the bound */
  const int is_read = size <= room && read_user(0, object->address, message->bytes + offset, (__u32)size);
  object->size = is_read ? size : 0;
  message->offsets[index] = offset;
}

/* Code that runs once is freed before the recorder could read it, and a short process ends before that. */
__noinline int send_new_python_code(const struct PythonLayout* layout, const struct CopiedFrame* frame, __u32 tid) {
  if (!layout || !frame || frame->words[python_code] == 0) return 0;
  const struct mm_struct* memory = ((struct task_struct*)bpf_get_current_task_btf())->mm;
  const __u64 hash = python_mix(frame->words[python_identity] ^ bpf_get_current_pid_tgid() >> 32, memory->start_stack);
  const __u32 index = hash >> 32 & (seen_code_count - 1);
  __u64* seen = bpf_map_lookup_elem(&seen_code, &index);
  if (!seen || *seen == hash) return 0;
  void* ring = ring_for_tick_pages();
  struct ObjectsMessage* message = ring ? bpf_ringbuf_reserve(ring, sizeof *message, 0) : 0;
  if (!message) return 0;
  *seen = hash;
  message->header = (struct TickHeader){objects_page, tid};
  python_objects_of(read_user, 0, layout, frame->words[python_code], message->objects);
  copy_object(message, 0, 0, 160);
  copy_object(message, 1, 160, 416);
  copy_object(message, 2, 576, 512);
  copy_object(message, 3, 1088, sizeof message->bytes - 1088);
  bpf_ringbuf_submit(message, BPF_RB_NO_WAKEUP);
  return 0;
}

__noinline int read_python_frame(const struct PythonLayout* layout, struct FrameCursor* cursor,
                                 struct CopiedFrame* frame) {
  return layout && cursor && frame ? python_read_frame(read_user, 0, layout, cursor, frame) : cursor_failed;
}

__noinline int identify_python_frame(const struct PythonLayout* layout, struct FrameCursor* cursor,
                                     struct CopiedFrame* frame, int step) {
  return layout && cursor && frame ? python_identify_frame(read_user, 0, layout, cursor, frame, step) : cursor_failed;
}

/* In two calls, since on older kernels all frames of a chain of calls together may have 512 bytes. */
static __always_inline int next_python_frame(const struct PythonLayout* layout, struct FrameCursor* cursor,
                                             struct CopiedFrame* frame) {
  return identify_python_frame(layout, cursor, frame, read_python_frame(layout, cursor, frame));
}
