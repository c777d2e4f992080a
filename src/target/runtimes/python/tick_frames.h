#pragma once

/* Following the frames of a CPython thread. It is C, for the BPF programs and the samplers too.
 *
 * Up to 3.10 each frame has a call of the eval function to itself. From 3.11 one call has a run of frames, and keeps a
 * marker on the C stack: a _PyCFrame in 3.11, and from 3.12 an entry frame, which has no code. */

#include <linux/types.h>

#include "target/runtimes/tick_copy.h"

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wold-style-cast"

#define PYTHON_INLINE static inline __attribute__((always_inline))

/* Each member but the first three is an offset in the struct that it is named after. */
struct PythonLayout {
  __u64 interpreters; /* the address of the pointer to the first */
  __u16 minor;
  __u16 is_free_threaded;
  __u16 interpreter_next;
  __u16 interpreter_threads;
  __u16 thread_next;
  __u16 thread_id;    /* its pthread_t */
  __u16 thread_frame; /* in 3.11 and 3.12, of its _PyCFrame */
  __u16 frame_previous;
  __u16 frame_code;
  __u16 frame_instruction;
  __u16 frame_mark;          /* its saved stack; in 3.11 `is_entry`; and then `owner` */
  __u16 frame_bytecode_copy; /* these two are 0 unless threads have their own copies of bytecode */
  __u16 code_bytecode_copies;
  __u16 code_first_line;
  __u16 code_file;
  __u16 code_shown_name; /* the qualified one, where there is one */
  __u16 code_lines;
  __u16 code_bytecode;
  __u16 object_size; /* the length of a string or of bytes; a string's hash and state follow it */
  __u16 ascii_header;
};

enum {
  max_python_threads = 4096,
  python_object_count = 4,
  python_seeks_on = cursor_failed + 1,
  python_lacks_identity,
  python_found_state = 0, /* in the cursor's scratch words */
};

/* The words of a CopiedFrame. */
enum {
  python_code,     /* 0 for an entry frame */
  python_position, /* in bytes of bytecode; negative before the first instruction */
  python_identity, /* differs for other code that gets the same address */
  python_marker,   /* 0 unless it ends a run */
};

/* Markers that are no addresses. */
enum {
  python_unplaced_marker = 1,
  python_suspended_marker, /* it may have no call: throwing into a generator links those that it delegates through */
  python_discard_marker,   /* the frames so far were read through a half-written _PyCFrame */
};

/* The words of a FrameCursor, and of one that still seeks its thread. */
enum { python_next, python_cframe, python_may_restart };
enum { python_next_thread, python_next_interpreter };

PYTHON_INLINE __u64 python_mix(__u64 hash, __u64 word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
  return hash ^ hash >> 29;
}

PYTHON_INLINE __u64 python_word(ReadTarget read, void* context, __u64 address) {
  __u64 word = 0;
  return read(context, address, &word, sizeof word) ? word : 0;
}

PYTHON_INLINE int python_has_cframes(const struct PythonLayout* layout) {
  return layout->minor == 11 || layout->minor == 12;
}

/* Of the current frame in a _PyCFrame. The previous _PyCFrame follows it. */
PYTHON_INLINE __u64 python_cframe_offset(const struct PythonLayout* layout) { return layout->minor == 11 ? 8 : 0; }

/* False if the thread state runs no Python code. */
PYTHON_INLINE int python_enter_thread(ReadTarget read, void* context, const struct PythonLayout* layout, __u64 state,
                                      struct FrameCursor* cursor) {
  const __u64 top = python_word(read, context, state + layout->thread_frame);
  __u64 links[2] = {top, 0};
  const int has_cframe = python_has_cframes(layout);
  if (has_cframe && !read(context, top + python_cframe_offset(layout), links, sizeof links)) return 0;
  if ((links[0] | links[1]) == 0) return 0;
  cursor->words[python_next] = links[0];
  cursor->words[python_cframe] = top;
  cursor->words[python_may_restart] = (__u64)has_cframe;
  return 1;
}

/* The same, and also if it is another thread's. A thread's descriptor lies at its thread pointer, or just below. */
PYTHON_INLINE int python_start_cursor(ReadTarget read, void* context, const struct PythonLayout* layout, __u64 state,
                                      __u64 thread_pointer, struct FrameCursor* cursor) {
  return state != 0 && thread_pointer - python_word(read, context, state + layout->thread_id) < 4096 &&
         python_enter_thread(read, context, layout, state, cursor);
}

PYTHON_INLINE void python_start_search(const struct PythonLayout* layout, struct FrameCursor* search) {
  search->words[python_next_thread] = 0;
  search->words[python_next_interpreter] = layout->interpreters;
}

/* One step through the thread states of all interpreters. Gives 0 between two interpreters and after the last, which
 * python_search_is_over() tells apart. */
PYTHON_INLINE __u64 python_next_state(ReadTarget read, void* context, const struct PythonLayout* layout,
                                      struct FrameCursor* search) {
  const __u64 state = search->words[python_next_thread];
  if (state != 0) {
    search->words[python_next_thread] = python_word(read, context, state + layout->thread_next);
    return state;
  }
  const __u64 interpreter = python_word(read, context, search->words[python_next_interpreter]);
  search->words[python_next_interpreter] = interpreter != 0 ? interpreter + layout->interpreter_next : 0;
  if (interpreter != 0)
    search->words[python_next_thread] = python_word(read, context, interpreter + layout->interpreter_threads);
  return 0;
}

PYTHON_INLINE int python_search_is_over(const struct FrameCursor* search) {
  return search->words[python_next_interpreter] == 0;
}

/* Gives python_seeks_on, or the CursorStep of the cursor that the search has then become. */
PYTHON_INLINE int python_seek_thread(ReadTarget read, void* context, const struct PythonLayout* layout,
                                     __u64 thread_pointer, struct FrameCursor* search) {
  const __u64 state = python_next_state(read, context, layout, search);
  search->scratch[python_found_state] = state;
  if (python_start_cursor(read, context, layout, state, thread_pointer, search)) return cursor_has_frame;
  return python_search_is_over(search) ? (int)cursor_at_end : (int)python_seeks_on;
}

/* These two are for the verifier of BPF programs too, which must see their bounds. */
PYTHON_INLINE int python_read_scratch(ReadTarget read, void* context, __u64 address, __u64 last_offset,
                                      struct FrameCursor* cursor) {
  return address % 8 == 0 && read(context, address, cursor->scratch, (__u32)(last_offset & 0x78) + 8);
}

PYTHON_INLINE __u64 python_field(const struct FrameCursor* cursor, __u64 offset) {
  return cursor->scratch[offset / 8 % cursor_scratch_words] >> offset % 8 * 8;
}

/* Mixes in the length and the last 64 bytes of a string or of bytes. 0 if they cannot be read. */
PYTHON_INLINE __u64 python_mix_text(ReadTarget read, void* context, __u64 hash, __u64 length_address, __u64 start,
                                    struct FrameCursor* cursor) {
  if (hash == 0 || !read(context, length_address, cursor->scratch, 8)) return 0;
  const __u64 length = cursor->scratch[0];
  const __u64 size = length < 64 ? (length + 7) & 0x78 : 64;
  hash = python_mix(hash, length);
  for (int i = 0; i < 8; ++i) cursor->scratch[i] = 0;
  if (size != 0 && !read(context, start + length - size, cursor->scratch, (__u32)size)) return 0;
  if (length < 64) cursor->scratch[0] >>= (size - length) * 8; /* what lies before its start */
#pragma GCC unroll 1 /* unrolled, it takes more stack than a BPF program has */
  for (int i = 0; i < 8; ++i) hash = python_mix(hash, cursor->scratch[i]);
  return hash | 1;
}

/* 0 if it cannot be read. The addresses of its parts are used again along with its own, so it takes their text, or from
 * 3.12 the number that each new code object gets. */
PYTHON_INLINE __u64 python_identity_of(ReadTarget read, void* context, const struct PythonLayout* layout, __u64 code,
                                       struct FrameCursor* cursor) {
  const __u64 first_line_to_version = 24;
  const __u64 first = layout->code_first_line & ~7U;
  if (!python_read_scratch(read, context, code + first, layout->code_lines - first, cursor)) return 0;
  __u64 hash = python_mix(code, (__u32)python_field(cursor, layout->code_first_line - first)) | 1;
  const __u64 name = python_field(cursor, layout->code_shown_name - first);
  const __u64 file = python_field(cursor, layout->code_file - first);
  const __u64 lines = python_field(cursor, layout->code_lines - first);
  if (layout->minor >= 12) {
    const __u32 version = (__u32)python_field(cursor, layout->code_first_line + first_line_to_version - first);
    return python_mix(python_mix(hash, version), name) | 1;
  }
  hash = python_mix_text(read, context, hash, name + layout->object_size, name + layout->ascii_header, cursor);
  hash = python_mix_text(read, context, hash, file + layout->object_size, file + layout->ascii_header, cursor);
  return python_mix_text(read, context, hash, lines + layout->object_size, lines + layout->object_size + 16, cursor);
}

/* The eval function publishes its _PyCFrame before it has filled it. The previous one is then the current. */
PYTHON_INLINE int python_fail(ReadTarget read, void* context, const struct PythonLayout* layout,
                              struct FrameCursor* cursor, struct CopiedFrame* frame) {
  if (cursor->words[python_may_restart] == 0) return cursor_failed;
  const __u64 offset = python_cframe_offset(layout);
  const __u64 previous = python_word(read, context, cursor->words[python_cframe] + offset + 8);
  if (!read(context, previous + offset, &cursor->words[python_next], 8)) return cursor_failed;
  cursor->words[python_cframe] = previous;
  cursor->words[python_may_restart] = 0;
  frame->words[python_code] = 0;
  frame->words[python_marker] = python_discard_marker;
  return cursor_has_frame;
}

/* Moves on to the previous _PyCFrame, whose current frame must be the next. */
PYTHON_INLINE int python_leave_cframe(ReadTarget read, void* context, const struct PythonLayout* layout,
                                      struct FrameCursor* cursor) {
  const __u64 offset = python_cframe_offset(layout);
  const __u64 previous = python_word(read, context, cursor->words[python_cframe] + offset + 8);
  __u64 current = 0;
  if (!read(context, previous + offset, &current, 8) || current != cursor->words[python_next]) return 0;
  cursor->words[python_cframe] = previous;
  cursor->words[python_may_restart] = 0;
  return 1;
}

/* Gives a CursorStep, or python_lacks_identity. */
PYTHON_INLINE int python_read_frame(ReadTarget read, void* context, const struct PythonLayout* layout,
                                    struct FrameCursor* cursor, struct CopiedFrame* frame) {
  const __u64 generator_owner = 1;
  const __u64 first_entry_owner = 3;
  const __u64 address = cursor->words[python_next];
  if (address == 0 && cursor->words[python_may_restart] == 0) return cursor_at_end;
  const __u64 last_offset = layout->minor < 11 ? layout->frame_instruction : layout->frame_mark;
  if (!python_read_scratch(read, context, address, last_offset, cursor))
    return python_fail(read, context, layout, cursor, frame);
  cursor->words[python_next] = python_field(cursor, layout->frame_previous);
  const __u64 code = python_field(cursor, layout->frame_code) & ~7ULL; /* 3.14 tags it */
  const __u64 instruction = python_field(cursor, layout->frame_instruction);
  const __u64 marks = python_field(cursor, layout->frame_mark);
  const __u8 mark = (__u8)marks;
  const __u64 copy = layout->frame_bytecode_copy != 0 ? (__u32)python_field(cursor, layout->frame_bytecode_copy) : 0;

  frame->words[python_code] = code;
  frame->words[python_position] = instruction - (code + layout->code_bytecode);
  frame->words[python_marker] = 0;
  if (layout->minor < 11) {
    frame->words[python_position] = (__u64)((__s64)(__s32)instruction * (layout->minor == 10 ? 2 : 1));
    const int is_suspended = layout->minor == 10 ? (__s32)marks >= 0 : marks != 0;
    frame->words[python_marker] = is_suspended ? python_suspended_marker : python_unplaced_marker;
  } else if (layout->minor == 11) {
    const __u64 cframe = cursor->words[python_cframe];
    const int may_be_suspended = (__u8)(marks >> 8) == generator_owner && cursor->words[python_next] != 0;
    if (mark != 0 && python_leave_cframe(read, context, layout, cursor)) {
      frame->words[python_marker] = cframe;
    } else if (mark != 0 && !may_be_suspended) {
      return python_fail(read, context, layout, cursor, frame);
    }
  } else if (mark >= first_entry_owner) {
    if (layout->minor == 12 && !python_leave_cframe(read, context, layout, cursor))
      return python_fail(read, context, layout, cursor, frame);
    frame->words[python_code] = 0;
    frame->words[python_marker] = address;
    return cursor_has_frame;
  } else if (copy != 0) {
    const __u64 copies = python_word(read, context, code + layout->code_bytecode_copies);
    frame->words[python_position] = instruction - python_word(read, context, copies + 8 + 8 * copy);
  }
  return python_lacks_identity;
}

/* Takes the result of python_read_frame(), and gives a CursorStep. */
PYTHON_INLINE int python_identify_frame(ReadTarget read, void* context, const struct PythonLayout* layout,
                                        struct FrameCursor* cursor, struct CopiedFrame* frame, int step) {
  if (step != python_lacks_identity) return step;
  frame->words[python_identity] = python_identity_of(read, context, layout, frame->words[python_code], cursor);
  return frame->words[python_identity] != 0 ? (int)cursor_has_frame : python_fail(read, context, layout, cursor, frame);
}

/* Gives a CursorStep. */
PYTHON_INLINE int python_next_frame(ReadTarget read, void* context, const struct PythonLayout* layout,
                                    struct FrameCursor* cursor, struct CopiedFrame* frame) {
  const int step = python_read_frame(read, context, layout, cursor, frame);
  return python_identify_frame(read, context, layout, cursor, frame, step);
}

/* Of a compact string: the size of its header, and of a character. 0 for any other. */
PYTHON_INLINE __u64 python_string_header(const struct PythonLayout* layout, __u64 state, __u64* width) {
  if (layout->is_free_threaded && layout->minor >= 14) state = state >> 8 << 2; /* `interned` has a byte to itself */
  const __u64 is_compact = state >> 5 & 1;
  const __u64 is_ascii = state >> 6 & 1;
  *width = state >> 2 & 7;
  return is_compact * (layout->ascii_header + (1 - is_ascii) * (layout->minor < 12 ? 24U : 16U));
}

PYTHON_INLINE void python_string_extent(ReadTarget read, void* context, const struct PythonLayout* layout, __u64 field,
                                        struct ObjectExtent* extent) {
  __u64 width = 0;
  extent->address = python_word(read, context, field);
  const __u64 state = python_word(read, context, extent->address + layout->object_size + 16);
  extent->size = python_string_header(layout, state, &width);
  extent->size += width * python_word(read, context, extent->address + layout->object_size);
}

/* All that names a frame: its code object, and that one's name, file and line table. */
PYTHON_INLINE void python_objects_of(ReadTarget read, void* context, const struct PythonLayout* layout, __u64 code,
                                     struct ObjectExtent* objects) {
  objects[0].address = code;
  objects[0].size = layout->code_lines + 8U;
  python_string_extent(read, context, layout, code + layout->code_shown_name, &objects[1]);
  python_string_extent(read, context, layout, code + layout->code_file, &objects[2]);
  objects[3].address = python_word(read, context, code + layout->code_lines);
  objects[3].size = layout->object_size + 16U + python_word(read, context, objects[3].address + layout->object_size);
}

#pragma GCC diagnostic pop
