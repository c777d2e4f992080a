// What C programs do all the time. Each argument names a workload.

#include <alloca.h>
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

static volatile int sink;

static void require(int condition) {
  if (!condition) abort();
}

NOINLINE static void use(void* memory) { __asm__ volatile("" : : "r"(memory) : "memory"); }

static int compare(const void* left, const void* right) { return *(const int*)left - *(const int*)right; }

NOINLINE void sort(void) {
  int numbers[24];
  for (int i = 0; i < 24; ++i) numbers[i] = i * 7 % 24;
  qsort(numbers, 24, sizeof *numbers, compare);
  require(numbers[5] == 5);
}

NOINLINE void print(void) {
  char text[64];
  require(snprintf(text, sizeof text, "%g %.3f %Le", 1.5e300 + sink, 2.25, 1e-30L) > 0);
  require(strtod(text, NULL) == 1.5e300);
}

NOINLINE void vdso(void) {
  struct timespec now;
  struct timeval day;
  require(clock_gettime(CLOCK_MONOTONIC, &now) == 0 && clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now) == 0);
  require(gettimeofday(&day, NULL) == 0 && time(NULL) > 0 && clock_getres(CLOCK_REALTIME, &now) == 0);
  sink = sched_getcpu();
}

NOINLINE static int realigned(int size, ...) {
  _Alignas(64) char fixed[64];
  va_list rest;
  va_start(rest, size);
  use(fixed);
  use(alloca(size));
  for (int i = 0; i < 6; ++i) size += va_arg(rest, int);
  va_end(rest);
  return size;
}

NOINLINE static void large_frame(int size) {
  char large[70000];
  char variable[size];
  _Alignas(32) char aligned[32];
  use(large);
  use(variable);
  use(aligned);
}

NOINLINE static int odd(int number);
static int (*volatile indirect_odd)(int) = odd;
NOINLINE static int even(int number) { return number == 0 ? 1 : indirect_odd(number - 1); }
NOINLINE static int odd(int number) { return number == 0 ? 0 : even(number - 1); }

NOINLINE static void interpret(const char* program) {
  static const void* const operations[] = {&&stop, &&call, &&copy};
  char bytes[9000];
  goto* operations[(int)*program++];
call:
  sink = even(6);
  goto* operations[(int)*program++];
copy:
  memset(bytes, 1, 2500 + sink);
  use(memcpy(bytes + 4500, bytes, 4400 + sink));
  goto* operations[(int)*program++];
stop:
  use(bytes);
}

NOINLINE void frames(void) {
  sink = 0;
  require(realigned(40 + sink, 1, 2, 3, 4, 5, 6) == 61);
  large_frame(9000 + sink);
  interpret("\1\2\1");
}

// The second library is likely to get the first one's address, with other frames there.
NOINLINE void plugins(void) {
  for (int i = 0; i < 2; ++i) {
    void* library = dlopen(i == 0 ? "verify_small_plugin.so" : "verify_large_plugin.so", RTLD_LAZY);
    require(library != NULL);
    ((void (*)(void (*)(void*)))dlsym(library, "run_plugin"))(use);
    require(dlclose(library) == 0);
  }
}

static void* thread_main(void* result) {
  sort();
  return result;
}

NOINLINE void threads(void) {
  pthread_t ids[2];
  for (int i = 0; i < 2; ++i) require(pthread_create(&ids[i], NULL, thread_main, NULL) == 0);
  for (int i = 0; i < 2; ++i) require(pthread_join(ids[i], NULL) == 0);
}

NOINLINE void one_thread(void) {
  pthread_t id;
  require(pthread_create(&id, NULL, thread_main, NULL) == 0 && pthread_join(id, NULL) == 0);
}

static sigjmp_buf recovery;

static void on_signal(int number) {
  ++sink;
  if (number == SIGUSR1) require(raise(SIGUSR2) == 0);
  if (number == SIGSEGV) siglongjmp(recovery, 1);
}

NOINLINE void signals(void) {
  static char other_stack[1 << 17];
  const stack_t alternate = {.ss_sp = other_stack, .ss_size = sizeof other_stack};
  struct sigaction action = {.sa_handler = on_signal};
  require(sigaltstack(&alternate, NULL) == 0 && sigaction(SIGUSR1, &action, NULL) == 0);
  action.sa_flags = SA_ONSTACK;
  require(sigaction(SIGUSR2, &action, NULL) == 0 && sigaction(SIGSEGV, &action, NULL) == 0);
  sink = 0;
  require(raise(SIGUSR1) == 0 && raise(SIGWINCH) == 0);
  void (*volatile nothing)(void) = NULL;
  if (sigsetjmp(recovery, 1) == 0) nothing();
  require(sink == 3);
}

// One signal restarts the read, and the next one's handler gives it something to read.
static int channel[2];

static void on_alarm(int number) {
  if (++sink == 2) require(write(channel[1], &number, 1) == 1);
  if (sink < 2) ualarm(20000, 0);
}

NOINLINE void restart(void) {
  const struct sigaction action = {.sa_handler = on_alarm, .sa_flags = SA_RESTART};
  char byte = 0;
  sink = 0;
  require(pipe(channel) == 0 && sigaction(SIGALRM, &action, NULL) == 0);
  ualarm(50000, 0);
  require(read(channel[0], &byte, 1) == 1);
}

NOINLINE static void descend(jmp_buf target, int depth) {
  if (depth == 0) longjmp(target, 1);
  if (depth > 0) descend(target, depth - 1);
  ++sink;
}

NOINLINE void jumps(void) {
  jmp_buf target;
  if (setjmp(target) == 0) descend(target, 3);
}

static ucontext_t scheduler;
static ucontext_t fiber;

static void fiber_main(void) {
  for (int i = 0; i < 2; ++i) require(swapcontext(&fiber, &scheduler) == 0);
}

static void run_fiber_on(char* stack, size_t size) {
  require(getcontext(&fiber) == 0);
  fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
  fiber.uc_link = &scheduler;
  makecontext(&fiber, fiber_main, 0);
  for (int i = 0; i < 3; ++i) require(swapcontext(&scheduler, &fiber) == 0);
}

NOINLINE void fibers(void) {
  static char outside[1 << 16];
  char inside[1 << 16];
  run_fiber_on(outside, sizeof outside);
  run_fiber_on(inside, sizeof inside);
}

static void reap(pid_t child) {
  int status = 1;
  require(waitpid(child, &status, 0) == child && status == 0);
}

NOINLINE void children(void) {
  pid_t child = fork();
  if (child == 0) _exit(thread_main(NULL) != NULL);
  reap(child);
  child = vfork();  // NOLINT(bugprone-unsafe-functions): it is what is stepped
  if (child == 0) _exit(0);
  reap(child);
  char* const arguments[] = {"self", "sort", NULL};
  require(posix_spawn(&child, "/proc/self/exe", NULL, NULL, arguments, NULL) == 0);
  reap(child);
}

static void* replace_program(void* unused) {
  execl("/proc/self/exe", "self", "sort", NULL);
  return unused;
}

NOINLINE void exec_in_thread(void) {
  pthread_t id;
  require(pthread_create(&id, NULL, replace_program, NULL) == 0);
  pthread_join(id, NULL);
  abort();
}

static void* spin(void* unused) {
  while (sink >= 0) use(NULL);
  return unused;
}

NOINLINE void exit_while_busy(void) {
  pthread_t id;
  for (int i = 0; i < 3; ++i) require(pthread_create(&id, NULL, spin, NULL) == 0);
  sort();
}

NOINLINE void for_ever(void) {
  const pid_t child = fork();
  if (child != 0) dprintf(STDOUT_FILENO, "pids %d %d\n", getpid(), child);
  spin(NULL);
}

int main(int count, char** arguments) {
  static const struct {
    const char* name;
    void (*run)(void);
  } workloads[] = {{"sort", sort},
                   {"print", print},
                   {"vdso", vdso},
                   {"frames", frames},
                   {"plugins", plugins},
                   {"threads", threads},
                   {"one_thread", one_thread},
                   {"signals", signals},
                   {"restart", restart},
                   {"jumps", jumps},
                   {"fibers", fibers},
                   {"children", children},
                   {"exec_in_thread", exec_in_thread},
                   {"exit_while_busy", exit_while_busy},
                   {"for_ever", for_ever}};
  for (int i = 1; i < count; ++i) {
    size_t known = 0;
    while (strcmp(workloads[known].name, arguments[i]) != 0) require(++known < sizeof workloads / sizeof *workloads);
    workloads[known].run();
  }
  return 0;
}
