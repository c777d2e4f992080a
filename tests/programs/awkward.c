// Programs whose time is hard to sample rightly.
//   awkward turns       two callers take turns above a stack of 100 KB, each with a leaf of its own
//   awkward main        works under 300 KB of main() that it never touches, and then a thread under as much of its own
//   awkward hole        works under 20 KB that it never touches, until its input ends
//   awkward huge        works for equal times on a small stack and under a buffer of 1 MB, and prints both in ms
//   awkward naps        naps 1,000 times under that buffer and then for 0.3 s, and prints the ms that each took
//   awkward blocked     prints "ready" and sleeps above a stack of 100 KB, until it is killed
//   awkward go          works under 20 KB, with thread-local data that looks much like that of Go's runtime
//   awkward short       runs /bin/true until those runs have used 0.6 s, then works, and prints the ms of that work and
//                       of everything

#include <poll.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "burn.h"

#define KEEP(array) __asm__ volatile("" : : "r"(array) : "memory")

static long milliseconds(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

FRAME long work(void) {
  const long start = milliseconds(CLOCK_THREAD_CPUTIME_ID);
  for (int round = 0; round < 2; ++round) {
    while (keep_going()) spin();
  }
  return milliseconds(CLOCK_THREAD_CPUTIME_ID) - start;
}

FRAME void descend(int depth, void (*leaf)(void)) {
  char locals[1000];
  KEEP(locals);
  depth > 0 ? descend(depth - 1, leaf) : leaf();
}

FRAME void first_leaf(void) { spin(); }
FRAME void second_leaf(void) { spin(); }
FRAME void first_caller(void) { descend(100, first_leaf); }
FRAME void second_caller(void) { descend(100, second_leaf); }

FRAME void sleep_for_ever(void) {
  dprintf(1, "ready\n");
  pause();
}

FRAME void* roomy_thread(void* unused) {
  char untouched[300 << 10];
  KEEP(untouched);
  work();
  usleep(300000);  // so that it is still there for a recorder that is behind
  return unused;
}

FRAME void above_hole(void) {
  char untouched[20 << 10];
  KEEP(untouched);
  for (struct pollfd input = {0, POLLIN, 0}; poll(&input, 1, 0) == 0;) spin();
}

FRAME void hole(void) { above_hole(); }

// As in C++: an object that starts with a vector, and points back to its owner where a struct g points to its m.
struct Owned {
  char* vector[3];
  long unused[3];
  struct Owned** owner;
};
static __thread struct Owned* owned;

FRAME void like_go(void) {
  char elements[20 << 10];
  struct Owned object = {{elements, elements + 64, elements + 64}, {0}, &owned};
  owned = &object;
  KEEP(&owned);
  work();
  owned = NULL;
}

FRAME long short_naps(void) {
  const long start = milliseconds(CLOCK_MONOTONIC) - milliseconds(CLOCK_THREAD_CPUTIME_ID);
  for (int count = 0; count < 1000; ++count) usleep(500);
  return milliseconds(CLOCK_MONOTONIC) - milliseconds(CLOCK_THREAD_CPUTIME_ID) - start;
}

FRAME long long_nap(void) {
  const long start = milliseconds(CLOCK_MONOTONIC);
  usleep(300000);
  return milliseconds(CLOCK_MONOTONIC) - start;
}

FRAME void under_buffer(int naps) {
  char buffer[1 << 20];
  memset(buffer, 1, sizeof buffer);
  KEEP(buffer);
  printf("%ld\n", naps ? short_naps() : work());
  if (naps) printf("%ld\n", long_nap());
}

static long children_ms(void) {
  struct rusage usage;
  getrusage(RUSAGE_CHILDREN, &usage);
  return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000 +
         (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1000;
}

FRAME void short_processes(void) {
  char* const arguments[] = {"/bin/true", NULL};
  for (pid_t child = 0; children_ms() < 600 && posix_spawn(&child, *arguments, NULL, NULL, arguments, environ) == 0;) {
    waitpid(child, NULL, 0);
  }
  printf("%ld\n", work());
  printf("%ld\n", children_ms() + milliseconds(CLOCK_PROCESS_CPUTIME_ID));
}

int main(int argc, char** argv) {
  const char* const name = argc > 1 ? argv[1] : "";
  char untouched[300 << 10];
  KEEP(untouched);
  if (strcmp(name, "turns") == 0) {
    while (keep_going()) first_caller(), second_caller();
  } else if (strcmp(name, "main") == 0) {
    work();
    pthread_t thread;
    if (pthread_create(&thread, NULL, roomy_thread, NULL) == 0) pthread_join(thread, NULL);
  } else if (strcmp(name, "hole") == 0) {
    hole();
  } else if (strcmp(name, "huge") == 0 || strcmp(name, "naps") == 0) {
    if (*name == 'h') printf("%ld\n", work());
    under_buffer(*name == 'n');
  } else if (strcmp(name, "go") == 0) {
    like_go();
  } else if (strcmp(name, "blocked") == 0) {
    descend(100, sleep_for_ever);
  } else {
    short_processes();
  }
  return 0;
}
