/* Usage: sleepers MANY FEW. So many threads wait for ever in many() and in few(). After a line of input, a new thread
 * sleeps for 1.5 s in nap(), and then the program ends. */

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void* many(void* unused) {
  pause();
  return unused;
}

static void* few(void* unused) {
  pause();
  return unused;
}

static void* nap(void* unused) {
  usleep(1500000);
  return unused;
}

static pthread_t start(void* (*function)(void*)) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, function, NULL) != 0) abort();
  return thread;
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  for (long i = strtol(argv[1], NULL, 10); i > 0; --i) start(many);
  for (long i = strtol(argv[2], NULL, 10); i > 0; --i) start(few);
  if (puts("ready") < 0 || fflush(stdout) != 0 || getchar() == EOF) return 1;
  return pthread_join(start(nap), NULL);
}
