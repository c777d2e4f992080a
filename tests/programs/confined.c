// confined prctl|seccomp: holds a block, works in two threads, and installs a filter that kills for system calls that
// only a sampler makes here. Then it frees the block and works on, also in new threads and programs.
// confined lenient: installs a filter that kills only for other calls, and works on.
// confined vfork: a child of vfork() installs the first filter. The parent sleeps, and works on.

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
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

FRAME void after_filter(void) { work(); }

#define KILL_FOR(name) \
  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)

// As in libseccomp's filters, the architecture and an argument are tested too.
static int work_under_lenient_filter(void) {
  struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 4),
                                BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, 0x80000000, 1, 0),
                                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
                                BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                KILL_FOR(mount),
                                BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 16),
                                BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 77777, 0, 1),
                                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_LOG),
                                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
  if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) return 3;
  after_filter();
  return 0;
}

static int work_after_confined_child(const struct sock_fprog* filter) {
  // NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork,bugprone-unsafe-functions)
  if (vfork() == 0) {
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, filter) == 0) execlp("true", "true", NULL);
    _exit(3);
  }
  // NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork,bugprone-unsafe-functions)
  int status = 0;
  if (wait(&status) < 0 || status != 0 || usleep(50000) != 0) return 4;
  after_filter();
  return 0;
}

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
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  if (strcmp(argv[1], "lenient") == 0) return work_under_lenient_filter();
  if (strcmp(argv[1], "vfork") == 0) return work_after_confined_child(&filter);
  pthread_t threads[2];
  pthread_create(&threads[0], NULL, work_for_ever, NULL);
  before_filter();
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
