// calls COUNT [RATE]: calls leaf() under eight frames, at most RATE times a second, and prints the nanoseconds a call.

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static volatile long sink;

static long now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000 + now.tv_nsec;
}

__attribute__((noinline)) long inner(long value) { return sink + value; }

// It begins with a push, as most functions do, and has one return.
__attribute__((noinline)) long leaf(long value) { return inner(value) + value; }

__attribute__((noinline)) static void descend(int depth, long count, long rate) {  // NOLINT(misc-no-recursion)
  volatile char locals[128];
  locals[0] = 0;
  if (depth > 0) {
    descend(depth - 1, count, rate);
  } else {
    const long start = now_ns();
    for (long call = 0; call < count; ++call) {
      while (rate > 0 && now_ns() - start < call * 1000000000 / rate) {
      }
      sink = leaf(call);
    }
    printf("%ld\n", (now_ns() - start) / count);
  }
  sink = locals[0] != 0;
}

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  descend(8, strtol(argv[1], NULL, 10), argc > 2 ? strtol(argv[2], NULL, 10) : 0);
  return 0;
}
