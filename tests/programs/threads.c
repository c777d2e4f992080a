// main > main_work > spin, and two named threads, the second started by the first: NAME_thread > NAME_work > spin.
//   threads            once
//   threads endless    prints "ready" once all three exist, then until it is killed

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "burn.h"

static int endless;

FRAME void green_work(void) {
  while (keep_going() || endless) spin();
}

FRAME void red_work(void) {
  while (keep_going() || endless) spin();
}

FRAME void main_work(void) {
  while (keep_going() || endless) spin();
}

FRAME void* green_thread(void* unused) {
  pthread_setname_np(pthread_self(), "green");
  if (endless) dprintf(1, "ready\n");
  green_work();
  return unused;
}

FRAME void* red_thread(void* unused) {
  pthread_setname_np(pthread_self(), "red");
  pthread_t green;
  if (pthread_create(&green, NULL, green_thread, NULL) != 0) abort();
  red_work();
  pthread_join(green, NULL);
  return unused;
}

int main(int argc, char** argv) {
  (void)argv;
  endless = argc > 1;
  pthread_t red;
  if (pthread_create(&red, NULL, red_thread, NULL) != 0) abort();
  main_work();
  return pthread_join(red, NULL);
}
