// waiting: says "ready" once its threads are about to wait for ever, each under functions that count from the frame
// pointer. It exits with 1 if a wait is interrupted.

#include <alloca.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "burn.h"

static pthread_barrier_t ready;

static void use(void* memory, size_t size) {
  memset(memory, 1, size);
  __asm__ volatile("" : : "r"(memory) : "memory");
}

static inline __attribute__((always_inline)) void wait_for_ever(void) {
  struct epoll_event event;
  const int poller = epoll_create1(0);
  pthread_barrier_wait(&ready);
  if (epoll_wait(poller, &event, 1, 1000000) < 0) _exit(1);
}

FRAME void fixed_frame(void) { wait_for_ever(); }

FRAME void varying_frame(size_t size) {
  use(alloca(size), size);
  wait_for_ever();
}

FRAME void* plain(void* unused) {
  fixed_frame();
  return unused;
}

FRAME void* varying(void* unused) {
  varying_frame(1000);
  return unused;
}

FRAME void* large(void* unused) {
  char room[200000];
  use(room, sizeof room);
  fixed_frame();
  return unused;
}

int main(void) {
  void* (*const functions[])(void*) = {plain, varying, large};
  pthread_barrier_init(&ready, NULL, 4);
  pthread_t thread;
  for (int i = 0; i < 3; ++i) pthread_create(&thread, NULL, functions[i], NULL);
  pthread_barrier_wait(&ready);
  dprintf(1, "ready\n");
  return pthread_join(thread, NULL);
}
