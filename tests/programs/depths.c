// Stacks that a copy of fixed size cannot hold, each under main > NAME.
//   depths deep|bottomless|untouched|alternate|fiber [endless]      "endless" prints "ready" and goes on until killed
//   depths sleepy       works for 0.2 s, sleeps for 0.3 s in nap, and prints how many milliseconds it really slept
//   depths spawning     prints "ready", then starts short threads until it is killed
//   depths leaderless   its main thread exits, and another prints "ready" and sleeps in nap
//   depths replaced     prints "ready" and works on one CPU, until at some input another thread runs "depths fiber"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#include "burn.h"

static int endless;
static char other_stack[1 << 16];

FRAME void work(void) {
  if (endless) dprintf(1, "ready\n");
  while (keep_going() || endless) spin();
}

// The process lingers, so that its last samples can still be finished from its memory.
FRAME void work_and_linger(void) {
  work();
  usleep(300000);
}

FRAME void descend(int depth, int frame_size) {
  volatile char locals[frame_size];
  locals[0] = 0;
  depth > 1 ? descend(depth - 1, frame_size) : work_and_linger();
  locals[0] = locals[0] + 1;
}

FRAME void deep(void) { descend(3000, 100); }

FRAME void bottomless(void) { descend(40000, 1); }

FRAME void untouched(void) { descend(1, 300 << 10); }

FRAME void on_signal(int number) {
  (void)number;
  work_and_linger();
}

FRAME void trap(void) { __asm__ volatile("int3"); }

FRAME void alternate(void) {
  const stack_t stack = {.ss_sp = other_stack, .ss_size = sizeof other_stack};
  const struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_ONSTACK};
  if (sigaltstack(&stack, NULL) != 0 || sigaction(SIGTRAP, &action, NULL) != 0) abort();
  trap();
}

FRAME void fiber_entry(void) { work_and_linger(); }

FRAME void fiber(void) {
  static ucontext_t here, there;
  getcontext(&there);
  there.uc_stack = (stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack};
  there.uc_link = &here;
  makecontext(&there, fiber_entry, 0);
  swapcontext(&here, &there);
}

static long nanoseconds(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1000000000 + now.tv_nsec;
}

FRAME void nap(void) { usleep(endless ? 100000000 : 3000); }

FRAME void sleepy(void) {
  if (endless) dprintf(1, "ready\n");
  if (!endless) work();
  const long start = nanoseconds(CLOCK_MONOTONIC) - nanoseconds(CLOCK_THREAD_CPUTIME_ID);
  for (int count = 0; count < 100; ++count) nap();
  printf("%ld\n", (nanoseconds(CLOCK_MONOTONIC) - nanoseconds(CLOCK_THREAD_CPUTIME_ID) - start) / 1000000);
}

FRAME void* short_thread(void* unused) {
  for (int count = 0; count < 100; ++count) spin();
  return unused;
}

FRAME void spawning(void) {
  dprintf(1, "ready\n");
  for (pthread_t thread; pthread_create(&thread, NULL, short_thread, NULL) == 0;) pthread_join(thread, NULL);
}

FRAME void* outlive(void* leader) {
  pthread_join((pthread_t)leader, NULL);
  endless = 1;
  sleepy();
  return NULL;
}

FRAME void leaderless(void) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, outlive, (void*)pthread_self()) != 0) abort();
  pthread_exit(NULL);
}

FRAME void* replace(void* unused) {
  if (getchar() != EOF) execl("/proc/self/exe", "depths", "fiber", NULL);
  return unused;
}

FRAME void replaced(void) {
  cpu_set_t one = {0};
  CPU_SET(sched_getcpu(), &one);
  pthread_t thread;
  if (sched_setaffinity(0, sizeof one, &one) != 0 || pthread_create(&thread, NULL, replace, NULL) != 0) abort();
  endless = 1;
  work();
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*function)(void);
  } cases[] = {{"deep", deep},           {"bottomless", bottomless}, {"untouched", untouched},
               {"alternate", alternate}, {"fiber", fiber},           {"sleepy", sleepy},
               {"spawning", spawning},   {"leaderless", leaderless}, {"replaced", replaced}};
  endless = argc > 2;
  for (size_t index = 0; argc > 1 && index < sizeof cases / sizeof *cases; ++index) {
    if (strcmp(argv[1], cases[index].name) != 0) continue;
    cases[index].function();
    return 0;
  }
  return 2;
}
