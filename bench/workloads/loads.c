// Targets for bench/engines.
//   loads stalls SECONDS   spins under 20 frames, and prints the % of its time that it was kept from running
//   loads huge SECONDS     the same under a buffer of 3.5 MB
//   loads busy SECONDS     two threads spin
//   loads crowd COUNT      that many threads spin, for 4 s of each CPU in all
//   loads threads COUNT    that many threads are alive at once, and each works for 3 ms

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static long now_ns(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1000000000 + now.tv_nsec;
}

static long longest_stall_ns = 300000;

// A gap between two readings of the clock is an interrupt. Far longer ones are other work on the machine.
static double share_stalled(long duration_ns) {
  long stalled = 0;
  long counted = 0;
  for (long last = now_ns(CLOCK_MONOTONIC); counted < duration_ns;) {
    const long now = now_ns(CLOCK_MONOTONIC);
    const long gap = now - last;
    last = now;
    if (gap > longest_stall_ns) continue;
    counted += gap;
    if (gap > 1000) stalled += gap;
  }
  return 100.0 * (double)stalled / (double)counted;
}

__attribute__((noinline)) static double descend(int depth, long duration_ns) {
  volatile char locals[400];
  locals[0] = 0;
  return (depth > 0 ? descend(depth - 1, duration_ns) : share_stalled(duration_ns)) + locals[0];
}

static long work_ns;
static pthread_barrier_t all_alive;

static void* work(void* unused) {
  pthread_barrier_wait(&all_alive);
  while (now_ns(CLOCK_THREAD_CPUTIME_ID) < work_ns) descend(20, 100000);
  pthread_barrier_wait(&all_alive);
  return unused;
}

static void run_threads(long count) {
  pthread_t* threads = calloc(count, sizeof *threads);
  pthread_barrier_init(&all_alive, NULL, (unsigned)count);
  for (long i = 0; i < count; ++i) {
    if (pthread_create(&threads[i], NULL, work, NULL) != 0) abort();
  }
  for (long i = 0; i < count; ++i) pthread_join(threads[i], NULL);
  free(threads);
}

__attribute__((noinline)) static double under_buffer(long duration_ns) {
  char buffer[3500000];
  longest_stall_ns = 2000000;  // one copy of this stack takes longer than the usual bound
  memset(buffer, 1, sizeof buffer);
  const double stalled = descend(20, duration_ns);
  __asm__ volatile("" : : "r"(buffer) : "memory");
  return stalled;
}

int main(int argc, char** argv) {
  const long number = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
  if (number <= 0) return 2;
  if (strcmp(argv[1], "stalls") == 0) return printf("%.3f\n", descend(20, number * 1000000000)) < 0;
  if (strcmp(argv[1], "huge") == 0) return printf("%.3f\n", under_buffer(number * 1000000000)) < 0;
  const int is_busy = strcmp(argv[1], "busy") == 0;
  work_ns = is_busy ? number * 1000000000 : 3000000;
  if (strcmp(argv[1], "crowd") == 0) work_ns = 4000000000 * sysconf(_SC_NPROCESSORS_ONLN) / number;
  run_threads(is_busy ? 2 : number);
  return 0;
}
