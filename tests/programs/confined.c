// confined prctl|seccomp: holds a block, works in two threads, and installs a filter that kills for system calls that
// only a sampler makes here. Then it frees the block and works on, also in new threads and programs.

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "burn.h"

static void* volatile block;

static void work(void) {
  for (const clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;) {
    spin();
    usleep(0);
  }
}

static void* work_for_ever(void* unused) {
  for (;;) work();
  return unused;
}

FRAME void before_filter(void) {
  block = malloc(5000000);
  work();
}

#define KILL_FOR(name) \
  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                KILL_FOR(timer_create),
                                KILL_FOR(timer_settime),
                                KILL_FOR(timer_delete),
                                KILL_FOR(sigaltstack),
                                KILL_FOR(shmctl),
                                KILL_FOR(prctl),
                                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
  pthread_t threads[2];
  pthread_create(&threads[0], NULL, work_for_ever, NULL);
  before_filter();
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  if (strcmp(argv[1], "prctl") == 0 ? prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)
                                    : syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter))
    return 3;
  free(block);
  pthread_create(&threads[1], NULL, work_for_ever, NULL);
  work();
  for (int i = 0; i < 2; ++i) {
    pthread_cancel(threads[i]);
    pthread_join(threads[i], NULL);
  }
  if (system("true") != 0) return 4;
  execlp("echo", "echo", "done", NULL);
  return 5;
}
