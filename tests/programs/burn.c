#include "burn.h"

#include <time.h>

static const long budget_ns = 200000000;

// A virtual machine's pauses count as CPU time and yield no samples, so no round is worth more than this.
static const long longest_round_ns = 5000000;

FRAME int keep_going(void) {
  static _Thread_local long previous_ns;
  static _Thread_local long spent_ns;
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  const long now_ns = now.tv_sec * 1000000000 + now.tv_nsec;
  const long round_ns = now_ns - previous_ns;
  previous_ns = now_ns;
  if (round_ns > 0) spent_ns += round_ns < longest_round_ns ? round_ns : longest_round_ns;
  if (spent_ns < budget_ns) return 1;
  spent_ns = 0;
  return 0;
}

FRAME void spin(void) {
  for (int count = 0; count < 400000; ++count) __asm__ volatile("");
}
