/* Crashes in the way that its argument names, below outer() and middle(). With PRELOADED, it knows nothing of unspool.
 */

#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "require.h"

#ifdef PRELOADED
static void install(void) {}
#else
#include <unspool/unspool.h>
static void install(void) { REQUIRE(unspool_install_crash_handler(2) == 0); }
#endif

#define PLANTED __attribute__((noinline)) static

static int* volatile bad_pointer = (int*)24;
static void (*volatile next_step)(void);
static void (*volatile crash)(void);
static volatile int calls;
static pthread_barrier_t barrier;
static sigjmp_buf recovery;

PLANTED void middle(void) {
  crash();
  ++calls;
}

PLANTED void outer(void) {
  middle();
  ++calls;
}

PLANTED void store(void) { *bad_pointer = 1; }
PLANTED void trap(void) { __builtin_trap(); }
PLANTED void give_up(void) { abort(); }

PLANTED void send_signal(void) {
  raise(SIGSEGV);
  ++calls;
}

PLANTED void call(void) {
  next_step();
  ++calls;
}

PLANTED void read_past_file(void) {
  const volatile unsigned char* page = mmap(NULL, 4096, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);
  calls = *page;
}

PLANTED void corrupt_heap(void) {
  char* volatile block = malloc(4000);
  memset(block - 16, 0x41, 4200);
  calls = ((volatile unsigned char*)block)[0];
  free(block);
  ++calls;
}

PLANTED void* run_thread(void* waits) {
  install();
  prctl(PR_SET_NAME, "two\nlines");
  if (waits != NULL) pthread_barrier_wait(&barrier);
  outer();
  return NULL;
}

static void run_threads(void* (*function)(void*), unsigned count) {
  pthread_t threads[4];
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 1 << 20);
  pthread_barrier_init(&barrier, NULL, count);
  for (unsigned i = 0; i < count; ++i) REQUIRE(pthread_create(&threads[i], &attributes, function, &barrier) == 0);
  for (unsigned i = 0; i < count; ++i) pthread_join(threads[i], NULL);
}

static void handle(int number, void (*handler)(int, siginfo_t*, void*), int flags) {
  struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};
  sigaddset(&action.sa_mask, SIGUSR1);
  REQUIRE(sigaction(number, &action, NULL) == 0);
}

static void exit_with_7(int number, siginfo_t* info, void* context) {
  sigset_t mask;
  sigprocmask(SIG_BLOCK, NULL, &mask);
  REQUIRE(number == SIGSEGV && info->si_addr == bad_pointer && context != NULL);
  REQUIRE(sigismember(&mask, SIGSEGV) && sigismember(&mask, SIGUSR1) && !sigismember(&mask, SIGUSR2));
  _exit(7);
}

static void wait_for_the_others(int number, siginfo_t* info, void* context) {
  (void)number, (void)info, (void)context;
  pthread_barrier_wait(&barrier);
  _exit(7);
}

static void recover(int number, siginfo_t* info, void* context) {
  (void)number, (void)info, (void)context;
  siglongjmp(recovery, 1);
}

static void use_much_stack(int number, siginfo_t* info, void* context) {
  volatile char bytes[900 << 10];
  (void)number, (void)info, (void)context;
  for (size_t i = sizeof bytes; i > 0; i -= 1024) bytes[i - 1] = 1;
}

static void* raise_large_handler(void* unused) {
  raise(SIGUSR2);
  return unused;
}

/* As a runtime does: it looks for other handlers and stacks, and then handles a fault. */
static void handle_own_fault(void) {
  struct sigaction action;
  stack_t stack;
  REQUIRE(sigaction(SIGSEGV, NULL, &action) == 0 && action.sa_handler == SIG_DFL);
  REQUIRE(signal(SIGBUS, SIG_DFL) == SIG_DFL);
  REQUIRE(sigaltstack(NULL, &stack) == 0 && stack.ss_flags == SS_DISABLE);
  handle(SIGSEGV, recover, SA_ONSTACK);
  if (sigsetjmp(recovery, 1) == 0) store();
  handle(SIGUSR2, use_much_stack, SA_ONSTACK);
  run_threads(raise_large_handler, 1);
}

static char* volatile handler_frame;

static void note_frame(int number, siginfo_t* info, void* context) {
  (void)number, (void)info, (void)context;
  handler_frame = __builtin_frame_address(0);
}

/* An alternate stack with 1 KB to spare below the kernel's frame, and then a guard. */
static void use_cramped_stack(void) {
  enum { half = 64 << 10, spare = 1024 };
  char* memory = mmap(NULL, 2 * half, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  stack_t stack = {.ss_sp = memory, .ss_size = 2 * half};
  REQUIRE(mprotect(memory, half, PROT_NONE) == 0 && sigaltstack(&stack, NULL) == 0);
  handle(SIGUSR2, note_frame, SA_ONSTACK);
  raise(SIGUSR2);
  stack.ss_size -= (size_t)(handler_frame - (memory + half) - spare) / 64 * 64;
  REQUIRE(sigaltstack(&stack, NULL) == 0);
}

/* Returns only in the child. A core holds the registers and the siginfo of the last delivery. */
static void compare_deliveries(void) {
  enum { general_registers = 1 };
  struct {
    siginfo_t info;
    unsigned long registers[64];
  } seen[2] = {0};
  const pid_t child = fork();
  if (child == 0) {
    REQUIRE(ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0);
    return;
  }
  int status = 0;
  int count = 0;
  for (; waitpid(child, &status, 0) == child && WIFSTOPPED(status); ++count) {
    REQUIRE(count < 2);
    struct iovec registers = {seen[count].registers, sizeof seen[count].registers};
    REQUIRE(ptrace(PTRACE_GETSIGINFO, child, NULL, &seen[count].info) == 0);
    REQUIRE(ptrace(PTRACE_GETREGSET, child, (void*)general_registers, &registers) == 0);
#ifdef __x86_64__
    seen[count].registers[15] = 0; /* orig_rax, the number of a system call in progress */
#endif
    ptrace(PTRACE_CONT, child, NULL, (void*)(long)WSTOPSIG(status));
  }
  REQUIRE(count == 2 && WIFSIGNALED(status) && WTERMSIG(status) == seen[0].info.si_signo);
  REQUIRE(seen[0].info.si_code == seen[1].info.si_code && seen[0].info.si_addr == seen[1].info.si_addr);
  REQUIRE(memcmp(seen[0].registers, seen[1].registers, sizeof seen[0].registers) == 0);
  _exit(0);
}

static int has(char** words, const char* word) {
  while (*words != NULL && strcmp(*words, word) != 0) ++words;
  return *words != NULL;
}

int main(int argc, char** argv) {
  const struct rlimit no_core = {0, 0};
  REQUIRE(argc >= 2 && setrlimit(RLIMIT_CORE, &no_core) == 0);
  crash = store;
  if (has(argv, "null") || has(argv, "overflow")) crash = call;
  if (has(argv, "overflow")) next_step = call;
  if (has(argv, "trap")) crash = trap;
  if (has(argv, "abort")) crash = give_up;
  if (has(argv, "sent")) crash = send_signal;
  if (has(argv, "bus")) crash = read_past_file;
  if (has(argv, "heap")) crash = corrupt_heap;

  if (has(argv, "earlier")) handle(SIGSEGV, exit_with_7, 0);
  if (has(argv, "gathered")) handle(SIGSEGV, wait_for_the_others, 0);
  if (has(argv, "closed_pipe")) {
    int ends[2];
    REQUIRE(pipe(ends) == 0 && dup2(ends[1], 2) == 2 && close(ends[0]) == 0);
  }
  install();
  if (has(argv, "reused")) REQUIRE(dup2(1, 2) == 2);
  if (has(argv, "cramped")) use_cramped_stack();
  if (has(argv, "traced")) compare_deliveries();
  if (has(argv, "handled")) handle_own_fault();
  if (has(argv, "survive")) return 0;
  if (has(argv, "put_back")) signal(SIGSEGV, signal(SIGSEGV, SIG_IGN));
  if (has(argv, "restored")) signal(SIGSEGV, SIG_DFL);

  if (has(argv, "thread")) run_threads(run_thread, 1);
  if (has(argv, "threads")) run_threads(run_thread, 4);
  outer();
  return 1;
}
