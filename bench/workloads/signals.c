// Prints the nanoseconds that it takes to raise a signal and handle it.

#include <signal.h>
#include <stdio.h>
#include <time.h>

enum { count = 50000 };

static void ignore(int number) { (void)number; }

static long now_ns(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000 + time.tv_nsec;
}

// The function to trace.
__attribute__((noinline)) long start(void) { return now_ns(); }

int main(void) {
  (void)signal(SIGUSR1, ignore);
  const long start_ns = start();
  for (int i = 0; i < count; ++i) (void)raise(SIGUSR1);
  printf("%ld\n", (now_ns() - start_ns) / count);
  return 0;
}
