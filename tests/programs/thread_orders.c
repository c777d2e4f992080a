// Threads end, fork and exec in the order that the first argument names. Before that, before_change() calls step() 20
// times, and afterwards after_change() does. Each first prints its name and waits for a line or the end of the input.
// If that line is "linger", the calls go on until the input ends.

#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "burn.h"

static char* program;
static const char* order;
static pthread_t main_thread;
static pthread_t starter;

static long cpu_us(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

FRAME void step(void) {
  for (const long end = cpu_us() + 4000; cpu_us() < end;) spin();
}

static inline __attribute__((always_inline)) void take_steps(const char* name) {
  puts(name);
  fflush(stdout);
  char first = 0;
  for (char letter = 0; letter != '\n' && read(0, &letter, 1) == 1;) first = first ? first : letter;
  for (int i = 0; i < 20; ++i) step();
  while (first == 'l' && poll(&(struct pollfd){0, POLLIN, 0}, 1, 0) == 0) step();
}

FRAME void before_change(void) { take_steps("before_change"); }
FRAME void after_change(void) { take_steps("after_change"); }

static int has(const char* word) { return strstr(order, word) != NULL; }

static pthread_t start(void* (*function)(void*)) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, function, NULL) != 0) abort();
  return thread;
}

static void* idle(void* unused) {
  while (pause() != 0) {
  }
  return unused;
}

static void* go_on(void* unused) {
  if (has("Execs")) {
    execl(program, program, has("Twice") ? "ThreadExecs" : "MainAlone", "again", NULL);
    abort();
  }
  if (has("Forks") && fork() != 0) {
    wait(NULL);
    return unused;
  }
  after_change();
  if (has("Exits")) exit(0);
  return unused;
}

static void* outlive_starter(void* unused) {
  pthread_join(starter, NULL);
  return go_on(unused);
}

static void* second_thread(void* unused) {
  if (has("MainFirst")) pthread_join(main_thread, NULL);
  if (!has("Third")) return go_on(unused);
  starter = pthread_self();
  start(outlive_starter);
  return unused;
}

int main(int argc, char** argv) {
  program = argv[0];
  order = argv[1];
  main_thread = pthread_self();
  if (argc == 2) before_change();
  if (has("MainExecs")) start(idle);
  if (has("MainExecs") || has("MainAlone")) return go_on(NULL) != NULL;
  const pthread_t second = start(second_thread);
  if (has("MainFirst")) pthread_exit(NULL);
  return pthread_join(second, NULL);
}
