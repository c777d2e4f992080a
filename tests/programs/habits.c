// habits HABIT: does something that a sampler inside the process could disturb, while it uses CPU time in
// main > HABIT > work > spin. It prints what it observed, which must be the same whether or not it is sampled.

#include <dirent.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <threads.h>
#include <time.h>
#include <unistd.h>

#include "burn.h"

static volatile sig_atomic_t received[NSIG];

static void receive(int number) { received[number] = 1; }

FRAME void work(void) {
  while (keep_going()) spin();
}

static void print_signals(void) {
  sigset_t blocked;
  sigset_t pending;
  sigprocmask(SIG_BLOCK, NULL, &blocked);
  sigpending(&pending);
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action;
    if (sigaction(number, NULL, &action) != 0) continue;
    printf("%d: default %d, flags %x, blocked %d, pending %d, received %d\n", number, action.sa_handler == SIG_DFL,
           action.sa_flags, sigismember(&blocked, number), sigismember(&pending, number), received[number]);
  }
}

FRAME void handles_every_signal(void) {
  print_signals();
  for (int number = 1; number < NSIG; ++number) (void)signal(number, receive);
  work();
  print_signals();
}

FRAME void profiles_itself(void) {
  struct itimerval timer = {{0, 10000}, {0, 10000}};
  (void)signal(SIGPROF, receive);
  setitimer(ITIMER_PROF, &timer, NULL);
  work();
  setitimer(ITIMER_PROF, &(struct itimerval){0}, &timer);
  printf("every %ld us\n", timer.it_interval.tv_usec);
  print_signals();
}

FRAME void blocks_every_signal(void) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, NULL);
  work();
  print_signals();
  kill(getpid(), SIGRTMAX);
  int number = 0;
  sigwait(&all, &number);
  printf("waited for %d, then %d\n", number, sigtimedwait(&all, NULL, &(struct timespec){0}));
}

// Neither call is restarted after a handler, whatever its flags.
FRAME void sleeps(void) {
  int interruptions = 0;
  for (int round = 0; round < 500; ++round) {
    spin();
    interruptions += nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL) != 0;
    interruptions += ppoll(NULL, 0, &(struct timespec){.tv_nsec = 100000}, NULL) != 0;
  }
  work();
  printf("%d interruptions\n", interruptions);
}

static void print_descriptors(void) {
  DIR* folder = opendir("/proc/self/fd");
  if (!folder) abort();
  for (const struct dirent* entry = readdir(folder); entry; entry = readdir(folder)) puts(entry->d_name);
  closedir(folder);
}

FRAME void closes_descriptors(void) {
  print_descriptors();
  closefrom(3);
  work();
  print_descriptors();
}

FRAME void watches_errno(void) {
  printf("errno %d at first\n", errno);
  errno = EDOM;
  work();
  printf("errno %d at last\n", *(volatile int*)&errno);
}

_Noreturn static void* spin_until_cancelled(void* ready) {
  pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);  // NOLINT(cert-pos47-c): this kind comes by a signal
  pthread_barrier_wait(ready);
  for (;;) spin();
}

FRAME void cancels_threads(void) {
  for (int round = 0; round < 3; ++round) {
    pthread_barrier_t ready;
    pthread_barrier_init(&ready, NULL, 2);
    pthread_t thread;
    if (pthread_create(&thread, NULL, spin_until_cancelled, &ready) != 0) abort();
    pthread_barrier_wait(&ready);
    pthread_cancel(thread);
    void* result = NULL;
    pthread_join(thread, &result);
    printf("cancelled %d\n", result == PTHREAD_CANCELED);
  }
  work();
}

static int give_seven(void* unused) { return unused ? 0 : 7; }

FRAME void starts_many_threads(void) {
  int sum = 0;
  for (int round = 0; round < 200; ++round) {
    thrd_t thread;
    int result = 0;
    if (thrd_create(&thread, give_seven, NULL) != thrd_success || thrd_join(thread, &result) != thrd_success) abort();
    sum += result;
  }
  work();
  int timers = 0;
  FILE* list = fopen("/proc/self/timers", "r");
  for (char line[100]; list && fgets(line, sizeof line, list);) timers += strncmp(line, "ID:", 3) == 0;
  if (list) (void)fclose(list);
  printf("sum %d, timers left behind %d\n", sum, timers > 2);  // those of the main thread
}

static void* do_nothing(void* unused) { return unused; }

// The limit leaves room for the thread's stack, and for little else.
FRAME void fills_its_address_space(void) {
  enum { stack_size = 1 << 20, spare = 128 << 10 };
  work();
  char pages[100] = "";
  FILE* sizes = fopen("/proc/self/statm", "r");
  if (!sizes || !fgets(pages, sizeof pages, sizes)) abort();
  (void)fclose(sizes);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_size);
  const rlim_t most = strtoul(pages, NULL, 10) * getpagesize() + stack_size + spare;
  if (setrlimit(RLIMIT_AS, &(struct rlimit){most, most}) != 0) abort();
  pthread_t thread;
  printf("error %d\n", pthread_create(&thread, &attributes, do_nothing, NULL));
}

FRAME void crashes(void) {
  work();
  (void)raise(SIGSEGV);
}

FRAME void is_killed(void) {
  work();
  (void)raise(SIGKILL);
}

#define HABIT(name) \
  if (strcmp(argv[1], #name) == 0) name()

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  HABIT(handles_every_signal);
  HABIT(profiles_itself);
  HABIT(blocks_every_signal);
  HABIT(sleeps);
  HABIT(closes_descriptors);
  HABIT(watches_errno);
  HABIT(cancels_threads);
  HABIT(starts_many_threads);
  HABIT(fills_its_address_space);
  HABIT(crashes);
  HABIT(is_killed);
  return 42;
}
