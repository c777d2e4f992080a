/* Prints the bytes of address space that the library takes: for itself, for each thread, and as threads come and go. */

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>

#include "require.h"

enum { thread_count = 32, stack_size = 64 << 10 };

static int (*walk)(void**, int);
static pthread_barrier_t barrier;
static _Alignas(4096) char stacks[thread_count][stack_size];

static long mapped_bytes(void) {
  char text[64] = {0};
  const int file = open("/proc/self/statm", O_RDONLY);
  REQUIRE(read(file, text, sizeof text - 1) > 0 && close(file) == 0);
  return strtol(text, NULL, 10) * getpagesize();
}

static void* walk_and_wait(void* waits) {
  void* pcs[16];
  REQUIRE(walk(pcs, 16) >= 2);
  if (waits != NULL) pthread_barrier_wait(&barrier);
  return NULL;
}

static pthread_t start_thread(char* stack, void* waits) {
  pthread_attr_t attributes;
  pthread_t thread;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, stack, stack_size);
  REQUIRE(pthread_create(&thread, &attributes, walk_and_wait, waits) == 0);
  return thread;
}

int main(int argc, char** argv) {
  REQUIRE(argc == 2);
  free(realpath(".", NULL)); /* so that the heap is there already */
  const long at_start = mapped_bytes();
  walk = (int (*)(void**, int))dlsym(dlopen(argv[1], RTLD_NOW), "unspool_backtrace");
  walk_and_wait(NULL);
  const long with_library = mapped_bytes();

  pthread_t threads[thread_count];
  pthread_barrier_init(&barrier, NULL, thread_count);
  for (int i = 0; i < thread_count; ++i) threads[i] = start_thread(stacks[i], &barrier);
  for (int i = 0; i < thread_count; ++i) pthread_join(threads[i], NULL);
  const long with_threads = mapped_bytes();

  for (int i = 0; i < 1000; ++i) pthread_join(start_thread(stacks[0], NULL), NULL);
  const long after_churn = mapped_bytes();
  printf("process %ld thread %ld churn %ld\n", with_library - at_start, (with_threads - with_library) / thread_count,
         after_churn - with_threads);
}
