// Threads with known stacks. Usage: planted crash|deadlock|timed|lookalike|busy [THREADS [MEGABYTES]]
// Once they all wait, `crash` faults in a further thread. The others print "ready", and abort at a line of input.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <linux/futex.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define PLANTED __attribute__((noinline))
#ifndef ADDRESS
#define ADDRESS 0x1234
#endif

static const char* mode;
static pthread_mutex_t mutexes[3] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
                                     PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP};
static pthread_barrier_t all_hold;
static atomic_int tids[1024];
static atomic_int waiting;
char* volatile heap;

static int is(const char* name) { return strcmp(mode, name) == 0; }
static void announce(void) { tids[waiting++] = gettid(); }

static void await_sleep(int count) {
  for (int i = 0; i < count; ++i) {
    for (char line[256] = ""; strstr(line, ") S ") == NULL; usleep(100)) {
      snprintf(line, sizeof line, "/proc/thread-self/../%d/stat", tids[i]);
      FILE* file = tids[i] != 0 ? fopen(line, "r") : NULL;
      if (file != NULL && (fgets(line, sizeof line, file) == NULL || fclose(file) != 0)) exit(1);
    }
  }
}

PLANTED static void rest(void) {
  announce();
  for (;;) pause();
}

PLANTED static void* idler(void* unused) {
  rest();
  return unused;
}

PLANTED static void fault(void) { *(volatile int*)ADDRESS = 1; }
PLANTED static void approach(void) { fault(); }
PLANTED static void* crasher(void* unused) {
  approach();
  return unused;
}

// Three of these make a cycle, which the first can break unless the mode is `deadlock`. A fourth waits outside it.
PLANTED static void* locker(void* argument) {
  const intptr_t number = (intptr_t)argument;
  pthread_mutex_t* next = &mutexes[(number + 1) % 3];
  if (number < 3) pthread_mutex_lock(&mutexes[number]);
  pthread_barrier_wait(&all_hold);
  announce();
  if (number == 0 && is("timed")) {
    pthread_mutex_timedlock(next, &(struct timespec){time(NULL) + 3600, 0});
  } else if (number == 0 && is("lookalike")) {
    static int words[10] = {2, 0, 0, 1};
    words[2] = gettid();
    for (;;) syscall(SYS_futex, words, FUTEX_WAIT_PRIVATE, 2, NULL);
  } else {
    pthread_mutex_lock(next);
  }
  return NULL;
}

// The two take turns, each waiting for a mutex of the other, but never both at once.
PLANTED static void* alternator(void* argument) {
  for (intptr_t i = (intptr_t)argument;; ++i) {
    pthread_mutex_lock(&mutexes[i % 2]);
    usleep(50);
    pthread_mutex_unlock(&mutexes[i % 2]);
  }
  return NULL;
}

int main(int count, char** words) {
  mode = words[1];
  const int idlers = count > 2 ? (int)strtol(words[2], NULL, 10) : 3;
  const size_t size = count > 3 ? strtoul(words[3], NULL, 10) << 20 : 1;
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  heap = memset(malloc(size), 1, size);
  const int lockers = is("crash") || is("busy") ? 0 : 4;
  pthread_t thread;
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 256 << 10);
  pthread_barrier_init(&all_hold, NULL, 4);
  for (int i = 0; i < idlers; ++i) pthread_create(&thread, &small, idler, NULL);
  for (intptr_t i = 0; i < lockers; ++i) pthread_create(&thread, &small, locker, (void*)i);
  for (intptr_t i = 0; i < 4 && is("busy"); ++i) pthread_create(&thread, &small, alternator, (void*)i);
  await_sleep(idlers + lockers);
  if (is("crash")) {
    pthread_create(&thread, &small, crasher, NULL);
    pthread_join(thread, NULL);
  }
  puts("ready");
  fflush(stdout);
  if (getchar() != EOF) abort();
}
