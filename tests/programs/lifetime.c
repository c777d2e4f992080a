// Time spent under each of the C library's ways into a program, and inside the library itself.
//   main > sort_numbers > qsort > compare > spin,  a thread's worker > spin,  exit > farewell > spin

#include <pthread.h>
#include <stdlib.h>

#include "burn.h"

FRAME int compare(const void* left, const void* right) {
  spin();
  return *(const int*)left - *(const int*)right;
}

FRAME void sort_numbers(void) {
  while (keep_going()) {
    int numbers[] = {2, 1};
    qsort(numbers, 2, sizeof *numbers, compare);
  }
}

FRAME void* worker(void* unused) {
  while (keep_going()) spin();
  return unused;
}

FRAME void farewell(void) {
  while (keep_going()) spin();
}

int main(void) {
  pthread_t thread;
  if (atexit(farewell) != 0 || pthread_create(&thread, NULL, worker, NULL) != 0) return 1;
  sort_numbers();
  return pthread_join(thread, NULL);
}
