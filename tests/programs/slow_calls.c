// slow_calls serves|nests|attached: calls that are slow for known reasons, among quick ones and work outside any call.

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "burn.h"

enum { quick = 0, computing = -1, napping = -2 };

FRAME void compute(void) {
  while (keep_going()) spin();
}

FRAME void nap(void) { nanosleep(&(struct timespec){.tv_nsec = 200000000}, NULL); }

FRAME void between_calls(void) {
  for (int round = 0; round < 50; ++round) spin();
  nanosleep(&(struct timespec){.tv_nsec = 10000000}, NULL);
}

FRAME int handle(int kind, long size) {
  if (kind == computing) compute();
  if (kind == napping) nap();
  return kind * (int)(size >> 32);
}

// An int's register may hold anything in its upper half.
FRAME void* serve(void* kind) {
  int (*volatile loosely)(long, long) = (int (*)(long, long))(void (*)(void))handle;
  for (int count = 0; count < 50; ++count) handle(quick, 0);
  between_calls();
  loosely((long)kind ^ 0x5a5a00000000, 7L << 32);
  between_calls();
  return NULL;
}

// It computes at depth 0 and naps at depth 1, after the deeper call.
FRAME void descend(int depth) {  // NOLINT(misc-no-recursion)
  if (depth == 0) compute();
  if (depth > 0) descend(depth - 1);
  if (depth == 1) nap();
}

// NOLINTNEXTLINE(clang-diagnostic-unknown-attributes): GCC builds it
__attribute__((optimize("optimize-sibling-calls"))) FRAME void forward(void) { descend(1); }

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  if (strcmp(argv[1], "nests") == 0) {
    forward();
    return 0;
  }
  if (strcmp(argv[1], "attached") == 0) {
    puts("ready");
    if (fflush(stdout) != 0 || getchar() == EOF) return 1;
    serve((void*)computing);
    return 0;
  }
  if (fork() == 0) {
    serve((void*)computing);
    return 0;
  }
  pthread_t thread;
  pthread_create(&thread, NULL, serve, (void*)napping);
  compute();
  pthread_join(thread, NULL);
  int status = 0;
  return wait(&status) < 0 || status != 0;
}
