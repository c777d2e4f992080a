// Prints how many threads it can start, up to 200.

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static void* idle(void* unused) {
  pause();
  return unused;
}

int main(void) {
  int count = 0;
  for (pthread_t thread; count < 200 && pthread_create(&thread, NULL, idle, NULL) == 0;) ++count;
  printf("%d\n", count);
}
