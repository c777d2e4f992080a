/* libunspool: call stacks of the calling process, right at every instruction and without ever crashing.
 *
 * Every function here is async-signal-safe from its very first call. None needs set-up, calls malloc, takes a lock or
 * changes errno. None uses more than 2 KB of stack, or 2.5 KB on AArch64 and RISC-V, except that
 * unspool_write_backtrace() and the signal handlers may use 1 KB more. Any thread may call them at any time. */

#ifndef UNSPOOL_UNSPOOL_H
#define UNSPOOL_UNSPOOL_H

/* With noplt, the first call does not go through the dynamic loader's lazy binding, which needs kilobytes of stack.
 * Compilers that lack the attribute get the same from -fno-plt, or from linking with -z now; the CMake
 * package and the pkg-config file see to that. */
#if defined(__has_attribute)
#if __has_attribute(noplt)
#define UNSPOOL_API __attribute__((visibility("default"), noplt))
#endif
#endif
#ifndef UNSPOOL_API
#define UNSPOOL_API __attribute__((visibility("default")))
#endif

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* As backtrace(3): stores the calling thread's return addresses, innermost first, and returns how many. It passes
 * through signal frames; the address after one is the interrupted instruction's own. A damaged stack gives the frames
 * found so far. A null buffer or max <= 0 gives 0. */
UNSPOOL_API int unspool_backtrace(void** pcs, int max);

/* The same from a ucontext_t, such as the third argument of a signal handler. pcs[0] is the interrupted pc or, in a
 * context that getcontext() or swapcontext() saved, where it resumes. The registers in the context may be anything at
 * all. A null context gives 0. */
UNSPOOL_API int unspool_backtrace_from(const void* ucontext, void** pcs, int max);

/* How a frame was found. Later versions may add values. */
typedef enum unspool_method {
  UNSPOOL_METHOD_DWARF = 0,         /* by its callee's entry in .eh_frame */
  UNSPOOL_METHOD_SFRAME = 1,        /* by its callee's entry in .sframe */
  UNSPOOL_METHOD_CODE = 2,          /* derived from its callee's instructions */
  UNSPOOL_METHOD_FRAME_POINTER = 3, /* a guess: a caller may be missing before it */
  UNSPOOL_METHOD_CONTEXT = 4,       /* the first frame */
  UNSPOOL_METHOD_SIGNAL_FRAME = 5   /* from the registers that the kernel saved for a signal */
} unspool_method;

/* Why a walk ended. Later versions may add values; all but the first mean that there were more frames. */
typedef enum unspool_end {
  UNSPOOL_END_COMPLETE = 0,           /* it reached the entry of the thread or fiber */
  UNSPOOL_END_STOPPED = 1,            /* the callback asked for that, or was null */
  UNSPOOL_END_STACK_UNREADABLE = 2,   /* the next frame lies in memory that cannot be read */
  UNSPOOL_END_NO_UNWIND_INFO = 3,     /* no table covers the code, and nothing else leads on */
  UNSPOOL_END_BAD_TABLE = 4,          /* the table's entry is damaged */
  UNSPOOL_END_BAD_RETURN_ADDRESS = 5, /* the word where the return address belongs is not one */
  UNSPOOL_END_STACK_LOOP = 6,         /* the caller's frame would not lie above its callee's */
  UNSPOOL_END_BUFFER_FULL = 7         /* there was another frame, and no room for it */
} unspool_end;

/* Where a walk starts. All zeros is the caller of unspool_capture(). */
typedef struct unspool_start {
  int skip;             /* how many of the innermost frames to leave out */
  int interrupted;      /* nonzero if pc is the next instruction to run; zero if it is a return address */
  const void* ucontext; /* if not null, it has the registers */
  const void* pc;       /* otherwise these three are the registers, unless sp is null */
  const void* sp;
  const void* fp;
} unspool_start;

/* As unspool_backtrace(), from `start`. It stores in `end` why there are no more frames. Either may be null. The
 * part of `pcs` after the frames that it returns may be overwritten. */
UNSPOOL_API int unspool_capture(const unspool_start* start, void** pcs, int max, unspool_end* end);

/* Later versions may add members at the end. */
typedef struct unspool_frame {
  void* pc;
  void* sp;
  unspool_method method;
  int interrupted; /* nonzero if pc is the next instruction to run; zero if it is a return address, so that pc - 1 is
                      the one to look up for a name or a line */
} unspool_frame;

/* Returns 0 to go on. The frame is valid only during the call. It must not throw. */
typedef int (*unspool_callback)(const unspool_frame* frame, void* data);

/* Calls back for each frame, innermost first, and says why there are no more. It starts from `ucontext` or, if that is
 * null, from its own caller. */
UNSPOOL_API unspool_end unspool_walk(const void* ucontext, unspool_callback callback, void* data);

/* The stack of another thread of this process, by its gettid(). It sends that thread `signal_number`, which the program
 * must reserve for this, such as SIGRTMIN + 3; the handler stays installed. pcs[0] is the interrupted pc, and there are
 * at most 512 frames. `end` may be null. Nothing is written to `pcs` or `end` after the return.
 *
 * Returns the number of frames, or minus one of ETIMEDOUT, ESRCH for no such thread, EBUSY if the signal is ignored or
 * has another handler, EAGAIN if eight requests are open or the signal queue is full, and EINVAL. */
UNSPOOL_API int unspool_backtrace_thread(int thread, int signal_number, int timeout_ms, void** pcs, int max,
                                         unspool_end* end);

typedef struct unspool_symbol {
  size_t offset;        /* the address as the module was linked, which is what addr2line takes */
  size_t name_offset;   /* from the start of the function */
  size_t build_id_size; /* 0 if the module has none */
  unsigned char build_id[64];
  char name[1024];   /* mangled; empty if unknown. One that is too long ends in "...". */
  char module[4096]; /* the path; empty if unknown */
} unspool_symbol;

/* Describes an address; for a return address, pass pc - 1. Names come from the symbol table of the module's file, if
 * that is still the file that was loaded. Returns 0, or ENOENT if the address is in no module, EINVAL for a null
 * `symbol`, or ENOMEM. */
UNSPOOL_API int unspool_symbolize(const void* address, unspool_symbol* symbol);

/* Writes a stack with names, a line for each frame. It starts from `ucontext` or, if that is null, from its own caller.
 * It never raises SIGPIPE. Returns 0, the error of a write, ETIMEDOUT if `fd` takes nothing for 5 seconds, or ENOMEM.
 */
UNSPOOL_API int unspool_write_backtrace(int fd, const void* ucontext);

/* On SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP and SIGSYS, writes the signal and the stack to `fd`, if that is
 * still the same file. The signal then goes to the handler that it had before, or ends the process as it would have.
 * Ignored signals are left alone. A further call replaces `fd`.
 *
 * To report a stack overflow, a thread needs an alternate signal stack. The calling thread gets one if it has none, and
 * that is never unmapped. Returns 0, or EBADF, or ENOMEM if the handler is installed but that stack is not. */
UNSPOOL_API int unspool_install_crash_handler(int fd);

/* Promises that a fiber's stack, or an alternate signal stack, stays readable until it is forgotten. Walks of it then
 * make no system call. `start` is its lowest address, and it may begin with guard pages that are already in place.
 * Returns 0, or EINVAL for an impossible range, EFAULT if its top cannot be read, or ENOMEM. */
UNSPOOL_API int unspool_declare_stack(const void* start, size_t size);

/* Call it before the stack is freed. */
UNSPOOL_API void unspool_forget_stack(const void* start);

/* Adds the tables of generated code, in the format of .eh_frame and ended by a zero length, as for __register_frame().
 * They must stay until they are unregistered. Returns 0, or EINVAL for a damaged table, or ENOMEM. */
UNSPOOL_API int unspool_register_eh_frame(const void* table);

/* Call it when no stack has a frame of that code any more, and before the table or the code is freed. */
UNSPOOL_API void unspool_unregister_eh_frame(const void* table);

/* Short, static descriptions, such as "frame pointer" and "bad return address". */
UNSPOOL_API const char* unspool_method_name(unspool_method method);
UNSPOOL_API const char* unspool_end_name(unspool_end end);

/* What walks keep for later ones. On a sound stack it changes their speed and never their result. */
typedef enum unspool_caching {
  UNSPOOL_CACHE_ALL = 0,   /* the default: rules, and predictions of which ones follow each other */
  UNSPOOL_CACHE_RULES = 1, /* rules only, so that a warm walk writes no shared memory */
  UNSPOOL_CACHE_NONE = 2   /* every step reads the tables */
} unspool_caching;

/* Sets it for the whole process. */
UNSPOOL_API void unspool_set_caching(unspool_caching caching);

#ifdef __cplusplus
}
#endif

#endif
