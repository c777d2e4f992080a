// go:build cgo

#include <pthread.h>
#include <unistd.h>

void calledBack(void);
void calledInThread(void);

// It moves Go's thread-local variable from its usual place.
static _Thread_local volatile unsigned long sums[5];

// Go's code keeps g in r14.
__attribute__((noinline)) void c_leaf(void) {
  for (long i = 0; i < 20000; i++) {
#ifdef __x86_64__
    __asm__ volatile("xor %%r14d, %%r14d" ::: "r14");
#endif
    sums[1] += i;
  }
}

__attribute__((noinline)) void c_outer(void) {
  c_leaf();
  sums[2]++;
}

__attribute__((noinline)) void c_calls_back(void) {
  calledBack();
  sums[3]++;
}

static void* c_thread(void* unused) {
  calledInThread();
  sums[4]++;
  return unused;
}

void c_starts_thread(void) {
  pthread_t thread;
  if (pthread_create(&thread, 0, c_thread, 0) == 0) pthread_join(thread, 0);
}

__attribute__((noinline)) void c_waits(void) {
  for (;;) pause();
}
