/* Checks walks against the return addresses that its own functions note, so it needs no other unwinder and no tables.
 * It prints the name of each case that it has passed. */

#include <alloca.h>
#include <link.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "../programs/painted_walk.h"
#include "../programs/require.h"

#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")

/* What lies between a function's caller and the function of ours that was entered before it. */
enum gap { directly, through_libc };

static _Thread_local struct note {
  void* return_address;
  void* sp; /* the caller's */
  enum gap gap;
} notes[16];
static _Thread_local int depth;
static _Thread_local sigjmp_buf recovery;
static _Thread_local unsigned stack_bytes;

#define ENTER(gap) (notes[depth++] = (struct note){__builtin_return_address(0), __builtin_dwarf_cfa(), gap})
#define LEAVE() (--depth)

struct frames {
  unspool_frame at[64];
  int count;
};

static int keep_whole_frame(const unspool_frame* frame, void* data) {
  struct frames* frames = data;
  frames->at[frames->count++] = *frame;
  return frames->count == 64;
}

/* The innermost note must be the frame at `first`. */
__attribute__((always_inline)) static inline void check_once(const void* context, const struct frames* frames,
                                                             int first) {
  int at = first;
  for (int i = depth - 1; i >= 0; --i, ++at) {
    const int may_skip = i < depth - 1 && notes[i + 1].gap == through_libc;
    while (may_skip && at < frames->count && frames->at[at].pc != notes[i].return_address) ++at;
    REQUIRE(at < frames->count && frames->at[at].pc == notes[i].return_address && frames->at[at].sp == notes[i].sp);
  }
  for (int i = 0; i < frames->count; ++i) REQUIRE(frames->at[i].method != UNSPOOL_METHOD_FRAME_POINTER);

  struct painted_walk walk;
  walk_painted(context != NULL ? by_backtrace_from : by_backtrace, context, &walk);
  if (walk.stack_bytes > stack_bytes) stack_bytes = walk.stack_bytes;
  const int own = context != NULL ? 0 : 1;
  REQUIRE(walk.count == frames->count + own);
  for (int i = 1; i < frames->count; ++i) REQUIRE(walk.pcs[i + own] == frames->at[i].pc);
}

/* Cold, cached and predicted. A context must be of the function that was entered last, `extra` frames further in. */
FRAME static void check(const void* context, int extra) {
  for (int round = 0; round < 9; ++round) {
    unspool_set_caching(round < 1 ? UNSPOOL_CACHE_NONE : round < 4 ? UNSPOOL_CACHE_RULES : UNSPOOL_CACHE_ALL);
    struct frames frames = {.count = 0};
    REQUIRE(unspool_walk(context, keep_whole_frame, &frames) == UNSPOOL_END_COMPLETE);
    check_once(context, &frames, context != NULL ? 1 + extra : 2);
  }
}

FRAME static void check_here(void) {
  ENTER(directly);
  check(NULL, 0);
  LEAVE();
}

FRAME static void with_alloca(void (*next)(void), size_t size) {
  ENTER(directly);
  KEEP(alloca(size));
  next();
  LEAVE();
}

FRAME static void with_large_frame(void (*next)(void)) {
  char locals[5000];
  ENTER(directly);
  KEEP(locals);
  with_alloca(next, 100);
  LEAVE();
}

FRAME static int compare(const void* left, const void* right) {
  ENTER(through_libc);
  check_here();
  LEAVE();
  return *(const int*)left - *(const int*)right;
}

FRAME static void sort(void) {
  int numbers[] = {3, 1, 4, 1, 5};
  ENTER(directly);
  qsort(numbers, 5, sizeof *numbers, compare);
  LEAVE();
}

FRAME static void* thread_function(void* unused) {
  ENTER(through_libc);
  with_large_frame(sort);
  LEAVE();
  return unused;
}

FRAME static void in_thread(void) {
  pthread_t thread;
  REQUIRE(pthread_create(&thread, NULL, thread_function, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

FRAME static void on_abort(int number) {
  ENTER(through_libc);
  check_here();
  siglongjmp(recovery, number);
}

FRAME static void give_up(void) {
  ENTER(directly);
  sigaction(SIGABRT, &(struct sigaction){.sa_handler = on_abort}, NULL);
  abort();
}

static void on_fault(void (*handler)(int, siginfo_t*, void*)) {
  const struct sigaction action = {.sa_sigaction = handler, .sa_flags = (int)(SA_SIGINFO | SA_RESETHAND)};
  sigaction(SIGSEGV, &action, NULL);
}

/* On AArch64 this is linked too far away for a call, which therefore goes through a veneer. */
FRAME __attribute__((section(".far"))) static int leaf(const volatile int* pointer) { return *pointer + 1; }

FRAME static void in_leaf(int number, siginfo_t* info, void* context) {
  (void)info;
  check(context, 1);
#ifdef __aarch64__
  /* A veneer cannot fault, and changes no register that matters. */
  ucontext_t earlier = *(ucontext_t*)context;
  const int32_t* call = (const int32_t*)earlier.uc_mcontext.regs[30] - 1;
  const int32_t* veneer = call + ((int32_t)((uint32_t)*call << 6) >> 6);
  REQUIRE((uintptr_t)veneer != (uintptr_t)leaf);
  for (int i = 0; i < 3; ++i) {
    earlier.uc_mcontext.pc = (uintptr_t)(veneer + i);
    check(&earlier, 1);
  }
#endif
  ENTER(through_libc);
  check_here();
  siglongjmp(recovery, number);
}

FRAME static void fault_in_leaf(void) {
  ENTER(directly);
  on_fault(in_leaf);
  KEEP(leaf(NULL));
}

/* Without its slots, a call faults in the PLT, and so would a plain call to mprotect(). */
static _Thread_local int (*volatile protect)(void*, size_t, int);
static _Thread_local uintptr_t slots;

FRAME static void protect_slots(int protection) { protect((void*)(slots & -4096UL), slots % 4096 + 512, protection); }

FRAME static void in_plt(int number, siginfo_t* info, void* context) {
  protect_slots(PROT_READ | PROT_WRITE);
  REQUIRE((uintptr_t)info->si_addr - slots < 512);
  check(context, 1);
  siglongjmp(recovery, number);
}

FRAME static void fault_in_plt(void) {
  extern const char __ehdr_start[];
  ENTER(directly);
  for (const Elf64_Dyn* entry = _DYNAMIC; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_PLTGOT) slots = entry->d_un.d_ptr;
  }
  if (slots < (uintptr_t)__ehdr_start) slots += (uintptr_t)__ehdr_start;
  protect = mprotect;
  on_fault(in_plt);
  protect_slots(PROT_NONE);
  KEEP(getppid());
}

#ifdef WITH_SVE
#pragma GCC push_options
#pragma GCC target("+sve")
#include <arm_sve.h>

FRAME static void with_vectors(void) {
  svint64_t first = svdup_s64(1), second = svdup_s64(2);
  ENTER(directly);
  KEEP(&first);
  KEEP(&second);
  check_here();
  LEAVE();
}
#pragma GCC pop_options

FRAME static void at_each_vector_length(void) {
  ENTER(directly);
  for (int bytes = 16; bytes <= 256; bytes *= 4) {
    REQUIRE(prctl(PR_SVE_SET_VL, bytes) == bytes);
    with_vectors();
  }
  LEAVE();
}
#endif

#ifdef __ARM_FEATURE_PAC_DEFAULT
/* One signature in 128 is zero. */
FRAME static int count_signed(int levels) {
  void* const* record = __builtin_frame_address(0);
  const int further = levels > 0 ? count_signed(levels - 1) : 0;
  KEEP(record);
  return further + (record[1] != __builtin_return_address(0));
}
#endif

FRAME static void run(const char* name, void (*action)(void)) {
  depth = 0;
  ENTER(directly);
  if (sigsetjmp(recovery, 1) == 0) with_large_frame(action);
  dprintf(1, "%s 1\n", name);
}

int main(void) {
  run("plain", check_here);
  run("qsort", sort);
  run("thread", in_thread);
  run("leaf", fault_in_leaf);
  run("plt", fault_in_plt);
#ifdef WITH_SVE
  if ((getauxval(AT_HWCAP) & HWCAP_SVE) != 0) run("sve", at_each_vector_length);
#endif
#ifdef __ARM_FEATURE_PAC_DEFAULT
  if (count_signed(8) > 0) dprintf(1, "signed 1\n");
#endif
  run("abort", give_up);
  dprintf(1, "stack_bytes %u\n", stack_bytes);
}
