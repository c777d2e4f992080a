// Calls for `unspool trace` that are deep, end in jumps or are timed by the program itself. The first argument names
// the case. Times are printed in nanoseconds.

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "burn.h"

static volatile long sink;

static long now_ns(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000 + time.tv_nsec;
}

FRAME long descend(int depth, int frame_size, useconds_t pause) {  // NOLINT(misc-no-recursion): the point
  volatile char room[frame_size];
  room[0] = (char)depth;
  sink = depth > 1 ? descend(depth - 1, frame_size, pause) : usleep(pause);
  return room[0];
}

FRAME long slow(void) { return usleep(20000) + 1; }
static long (*volatile handler)(void) = slow;

FRAME long dispatch(void) { return handler(); }

// Its time includes that of a call from another site, which ends first.
FRAME long nested(void) {
  handler = slow;
  return dispatch() + usleep(20000);
}

// A caller in generated code: sub $8, %rsp; call *%rdi; add $8, %rsp; ret
static void call_from_generated_code(void) {
  static const unsigned char code[] = {0x48, 0x83, 0xec, 8, 0xff, 0xd7, 0x48, 0x83, 0xc4, 8, 0xc3};
  void* page = mmap(NULL, sizeof code, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(page, code, sizeof code);
  ((void (*)(long (*)(void)))page)(dispatch);
}

// Every round passes the return address of a call that only the first makes.
FRAME void pass_return_address(long rounds) {
  for (volatile long round = 0; round < rounds; ++round) {
    if (round == 0) dispatch();
    ++sink;
  }
}

// After the first, these children have no page fault.
static void call_in_children_of_vfork(void) {
  for (volatile int round = 0; round < 5; ++round) {
    if (vfork() == 0) _exit((int)descend(1, 8, 0));  // NOLINT: the point
    wait(NULL);
  }
}

static int is_attached(void) {
  char status[4096] = "";
  FILE* file = fopen("/proc/thread-self/status", "r");
  sink = (long)fread(status, 1, sizeof status - 1, file);
  fclose(file);
  return strstr(status, "TracerPid:\t0\n") == NULL;
}

// A round has each thing that a tracer must hear of, and a wait that a stray stop or signal would break.
static int churn_once(const char* library, int nothing) {
  if (fork() == 0) _exit((int)descend(1, 8, 2000) - 1);
  void* handle = dlopen(library, RTLD_NOW);
  descend(3, 8, 0);
  struct epoll_event event;
  const int has_failed = epoll_wait(nothing, &event, 1, 5) != 0;
  dlclose(handle);
  int status = 0;
  wait(&status);
  return has_failed || status != 0 || is_attached();
}

static volatile int has_input_ended;

static void* await_end_of_input(void* unused) {
  while (getchar() != EOF) {
  }
  has_input_ended = 1;
  return unused;
}

// It prints the number of each round, until its input ends.
static int churn(const char* library) {
  const int nothing = epoll_create1(0);
  pthread_t reader;
  pthread_create(&reader, NULL, await_end_of_input, NULL);
  for (int round = 1; !has_input_ended; ++round) {
    if (churn_once(library, nothing)) return 1;
    printf("round %d\n", round);
    fflush(stdout);
  }
  puts("finished");
  return pthread_join(reader, NULL);
}

int main(int argc, char** argv) {
  const char* name = argc > 1 ? argv[1] : "";
  const long start_ns = now_ns();
  if (strcmp(name, "churns") == 0) return churn(argv[2]);
  if (strcmp(name, "recurses") == 0)
    descend((int)strtol(argv[2], NULL, 10), (int)strtol(argv[3], NULL, 10), (int)strtol(argv[4], NULL, 10));
  if (strcmp(name, "vforks") == 0) call_in_children_of_vfork();
  if (strcmp(name, "generates") == 0) call_from_generated_code();
  if (strcmp(name, "passes") == 0) pass_return_address(strtol(argv[2], NULL, 10));
  if (strcmp(name, "jumps") == 0) {
    for (int i = 0; i < 3; ++i) sink = dispatch();
    handler = nested;
    sink = dispatch();
  }
  printf("%ld\n", now_ns() - start_ns);
  return 0;
}
