// paced WAY: a loop that runs by the clock, once every 4 ms and so in step with the scheduler's tick. WAY is how it
// waits. It prints the CPU time of each of its three parts, in microseconds.

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

#include "burn.h"

enum { period_ns = 4000000, rounds = 750 };

static long now_ns(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1000000000 + now.tv_nsec;
}

static struct timespec timespec_of(long ns) { return (struct timespec){ns / 1000000000, ns % 1000000000}; }

static long use_cpu(long ns) {
  const long start = now_ns(CLOCK_THREAD_CPUTIME_ID);
  long used = 0;
  while ((used = now_ns(CLOCK_THREAD_CPUTIME_ID) - start) < ns) {
    for (int count = 0; count < 5000; ++count) __asm__ volatile("");
  }
  return used;
}

FRAME long first(void) { return use_cpu(1120000); }
FRAME long second(void) { return use_cpu(320000); }

// All of its time is inside a system call.
FRAME long third(void) {
  static char bytes[1 << 16];
  const long start = now_ns(CLOCK_THREAD_CPUTIME_ID);
  if (getrandom(bytes, sizeof bytes, 0) < 0) abort();
  return now_ns(CLOCK_THREAD_CPUTIME_ID) - start;
}

static void wait_until(const char* way, long time_ns) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
  static int timer = -1;
  const struct timespec time = timespec_of(time_ns);
  if (strcmp(way, "sleep") == 0) {
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
  } else if (strcmp(way, "condition") == 0) {
    pthread_mutex_lock(&mutex);
    pthread_cond_clockwait(&never, &mutex, CLOCK_MONOTONIC, &time);
    pthread_mutex_unlock(&mutex);
  } else {
    long expirations = 0;
    if (timer < 0) timer = timerfd_create(CLOCK_MONOTONIC, 0);
    timerfd_settime(timer, TFD_TIMER_ABSTIME, &(struct itimerspec){.it_value = time}, NULL);
    if (read(timer, &expirations, sizeof expirations) < 0) abort();
  }
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  long used[3] = {0};
  for (int round = 0; round < rounds; ++round) {
    wait_until(argv[1], (now_ns(CLOCK_MONOTONIC) / period_ns + 1) * period_ns);
    used[0] += first();
    used[1] += second();
    used[2] += third();
  }
  printf("%ld %ld %ld\n", used[0] / 1000, used[1] / 1000, used[2] / 1000);
}
