/* Warm walks through every kind of sound frame, under a filter that kills the process at any system call.
 *
 *   warm_walk main|thread|forked|cold [traced]
 *
 * When it is traced, it only marks the place by calling getppid(). */

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "painted_walk.h"
#include "require.h"
#include "route.h"

static int is_cold, is_traced;
static struct hop route[66];

static void forbid_system_calls(void) {
  if (is_traced) {
    getppid();
    return;
  }
  struct sock_filter filter[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
  };
  const struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
  REQUIRE(prctl(PR_SET_DUMPABLE, 0) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

static int walk_often(const struct hop* self) {
  ucontext_t context;
  getcontext(&context);
  struct painted_walk walk = {0};
  for (unsigned round = 0; round < 24; ++round) {
    if (round == (is_cold ? 0 : entry_point_count)) forbid_system_calls();
    unspool_set_caching(round < 16 ? UNSPOOL_CACHE_ALL : UNSPOOL_CACHE_RULES);
    walk_painted(round % entry_point_count, &context, &walk);
    if (walk.count <= self - route || walk.end != UNSPOOL_END_COMPLETE) _exit(1);
  }
  _exit(0);
}

static void* follow_route(void* forks) {
  const pid_t child = forks != NULL ? fork() : 0;
  if (child == 0) follow(route);
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child && status == 0);
  _exit(0);
}

int main(int argc, char** argv) {
  REQUIRE(argc == 2 || argc == 3);
  is_traced = argc == 3;
  is_cold = strcmp(argv[1], "cold") == 0;
  struct hop_menu menu = {0};
  add_sound_hops(&menu);
  menu.hops[menu.count++] = lean_hops[hop_huge];
  for (unsigned i = 0; i < menu.count; ++i) route[i].call = menu.hops[i];
  route[menu.count].call = walk_often;
  if (is_cold || strcmp(argv[1], "main") == 0) follow(route);
  pthread_t thread;
  REQUIRE(pthread_create(&thread, NULL, follow_route, strcmp(argv[1], "forked") == 0 ? argv[1] : NULL) == 0);
  pthread_join(thread, NULL);
  return 1;
}
