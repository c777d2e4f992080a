// A program for AArch64 and x86-64 whose every call path is listed in known_paths.py.
//   known_paths           spends 0.2 s in each scene
//   known_paths once      plays each scene once, for stepping
//   known_paths asleep    prints "ready" and sleeps, under a frame whose size is known only at run time
//   known_paths nap       sleeps there for 0.5 s
//   known_paths cued      prints "ready", and starts on SIGUSR2

#ifdef __aarch64__
#include <arm_sve.h>
#endif
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "burn.h"

void library_function(void);

static long rounds = 20000;
static int sleeps;
static int naps;

FRAME void leaf(void) {
  for (long count = 0; count < 5 * rounds; ++count) __asm__ volatile("");
}

FRAME long third(long value) {
  volatile long locals[24];
  for (int index = 0; index < 8; ++index) locals[index] = value;
  return locals[0];
}

FRAME long second(long one, long two) { return third(one) * two + third(two); }

// Its frame is set up only on the path that calls.
FRAME long first(long value) { return value % 2 != 0 ? value * value / 7 : second(value, 3) + value; }

FRAME void tiny_calls(void) {
  for (long count = 0; count < rounds; ++count) first(count);
}

FRAME void through_plt(void) {
  for (long count = 0; count < rounds; ++count) library_function();
}

FRAME void handler(int number) {
  (void)number;
  leaf();
}

// It makes the system call itself, so that the signal finds its return address in the link register.
FRAME void interrupted_leaf(long process) {
#ifdef __aarch64__
  register long argument __asm__("x0") = process;
  register long number __asm__("x1") = SIGUSR1;
  register long call __asm__("x8") = SYS_kill;
  __asm__ volatile("svc #0" : "+r"(argument) : "r"(number), "r"(call) : "memory");
#else
  long call = SYS_kill;
  __asm__ volatile("syscall" : "+a"(call) : "D"(process), "S"(SIGUSR1) : "rcx", "r11", "memory");
#endif
}

FRAME void signalled(void) { interrupted_leaf(getpid()); }

FRAME int compare(const void* one, const void* other) {
  leaf();
  return *(const int*)one - *(const int*)other;
}

FRAME void called_back(void) {
  int numbers[] = {2, 1};
  qsort(numbers, 2, sizeof numbers[0], compare);
}

FRAME void use_vector(void* vector) {
  (void)vector;
  if (sleeps) {
    dprintf(STDOUT_FILENO, "ready\n");
    pause();
  }
  if (naps) usleep(500000);
  leaf();
}

// The size of its frame depends on the vector length, or on a variable.
FRAME void scalable_frame(void) {
#ifdef __aarch64__
  svint64_t vector = svdup_s64(1);
#else
  char vector[rounds % 64 + 1];
#endif
  use_vector(&vector);
}

FRAME void play(void (*scene)(void)) {
  do {
    scene();
  } while (rounds > 2 && keep_going());
}

FRAME void* thread_main(void* unused) {
  play(tiny_calls);
  return unused;
}

static void await_cue(void) {
  sigset_t cue;
  sigemptyset(&cue);
  sigaddset(&cue, SIGUSR2);
  sigprocmask(SIG_BLOCK, &cue, NULL);
  dprintf(STDOUT_FILENO, "ready\n");
  int number = 0;
  sigwait(&cue, &number);
}

int main(int argc, char** argv) {
  const char* mode = argc > 1 ? argv[1] : "";
  sleeps = strcmp(mode, "asleep") == 0;
  naps = strcmp(mode, "nap") == 0;
  if (sleeps || naps || strcmp(mode, "once") == 0) rounds = 2;
  if (strcmp(mode, "cued") == 0) await_cue();
  signal(SIGUSR1, handler);
  play(tiny_calls);
  play(through_plt);
  play(signalled);
  play(called_back);
  play(scalable_frame);
  pthread_t thread;
  if (pthread_create(&thread, NULL, thread_main, NULL) != 0) return 1;
  return pthread_join(thread, NULL);
}
