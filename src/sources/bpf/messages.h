#pragma once

/* What the BPF program and the recorder exchange. It is C, for both. */

#include <linux/types.h>

#include "target/runtimes/go/thread_state.h"
#include "target/runtimes/tick_copy.h"

enum {
  stack_page_size = 4096,
  max_stack_pages = 2048,
  page_budget_ns = 32000, /* of a thread's time for each page that is copied, which takes up to 1.5 µs */
  small_stack_pages = 32, /* a stack of this size is always copied */
  max_kernel_frames = 127,
  max_probed_returns = 8,
  max_kernel_registers = 40, /* words of struct pt_regs */
  stash_pages = 16,
  stashes_per_cpu = 8,
  frames_per_page = 123,
  objects_per_page = 4,
};

struct CopierSettings {
  __u64 wakeup_watermark; /* bytes in a ring buffer */
  __u64 pid_namespace;    /* the inode of ours, whose ids we want */
  __u64 pid_namespace_device;
  __u64 period_ns;
  __u32 futex_call; /* its number */
  __u32 registers_size;
  __u32 pc_index;
  __u32 sp_index;
  __u32 fp_index;
  __u32 go_g_index;
  __u32 red_zone;
  __u32 pages_per_tick; /* of a stack, on average at most; 0 for a program that has no such limit */
  __u32 only_in_calls;  /* sample only tasks that are in a traced call, and only those switches at which they block */
};

/* Whose calls nest: a thread, or a goroutine of a process. */
struct Task {
  __u64 goroutine; /* 0 for a thread */
  __u32 id;        /* of the thread, or of the goroutine's process */
  __u32 function;  /* 0 where that is no part of the key */
};

/* A task's open calls of traced functions. The tracer's program counts them. */
struct CallCount {
  __u64 count;
  __u64 since_ns; /* when it last rose from 0 */
};

/* Of the Task and the CallCount for whose sake a sample was taken. */
struct SampledCalls {
  __u64 goroutine;
  __u64 since_ns;
};

struct FatalSignal {
  __s32 number; /* 0 for a sample that is no crash */
  __s32 code;
  __u64 address;
};

/* A bit for each process id, up to the kernel's PID_MAX_LIMIT. */
enum { watched_words = (4 << 20) / 64 };

enum SampleKind { sample_of_event, sample_of_blocking, sample_of_preemption, sample_of_waker };

/* A CPU's ring buffer holds, for each sample, a SampleMessage, some PageMessages in any order of address, and an
 * EndMessage; or else a Stash. Their sizes tell them apart, also from a WaitMessage. */
struct SampleMessage {
  __u64 time_ns;
  __u64 source_id; /* of the event that was opened, also if this one was inherited from it */
  __u64 cgroup_id;
  struct SampledCalls calls; /* zeros without only_in_calls */
  __u64 weight;
  __u64 futex;       /* that it waits on or wakes, or 0 */
  __s64 system_call; /* negative unless it blocks in one */
  struct FatalSignal signal;
  __u32 pid;
  __u32 tid;
  __u32 waiter_pid; /* for a waker */
  __u8 kind;
  __u8 has_user_mode;
  __u8 stride_log2; /* one in this many stacks of its size is copied whole */
  __u8 is_top_only; /* it is one of the others */
  __u32 kernel_frame_count;
  __u32 page_count; /* that the stack at sp spans; fewer or more may follow */
  __u64 registers[max_kernel_registers];
  __u64 vector_length; /* in words; 0 if it is not known */
  struct GoThread go;
  __u64 probed_returns[max_probed_returns][2]; /* each an sp and an address, up to one whose sp is 0 */
  __u64 kernel_frames[max_kernel_frames];
};

struct PageMessage {
  __u64 address;
  __u8 bytes[stack_page_size];
};

/* What is copied of a runtime's heap comes in place of PageMessages, with these for addresses. */
enum TickPage { first_frames_page = 1, further_frames_page, objects_page };

struct TickHeader {
  __u64 page; /* a TickPage */
  __u32 tid;
  __u8 runtime;
  __u8 last_step; /* a CursorStep */
  __u16 frame_count;
};

struct FramesMessage {
  struct TickHeader header;
  struct FrameCursor cursor;
  struct CopiedFrame frames[frames_per_page];
};

struct ObjectsMessage {
  struct TickHeader header;
  struct ObjectExtent objects[objects_per_page];
  __u32 offsets[objects_per_page]; /* in `bytes` */
  __u8 bytes[4008];
};

/* A program in a process, and in those that are forked from it. */
struct ProgramImage {
  __u64 start_of_stack;
  __u64 start_of_code;
};

struct EndMessage {
  __u64 unused;
};

/* A sample of a switch, held back until the wait proves long enough. As a message it ends with its last page. */
struct Stash {
  __u64 is_taken;
  __u64 page_count;
  struct SampleMessage sample;
  struct PageMessage pages[stash_pages];
};

/* "NAME", "NAME [MODULE]", or the address if no code is there. */
#define KERNEL_NAME_FORMAT "%ps"
struct KernelName {
  char text[640];
};

/* The thread of a sample of blocking or preemption runs again. */
struct WaitMessage {
  __u64 time_ns;
  __u64 blocked_ns;
  __u64 runnable_ns;
  __u32 pid;
  __u32 tid;
};
