/* The very first walk of a process, many times over, with tripwires armed and the stack painted.
 *
 *   first_call unspool|glibc [TRIALS] */

#include <errno.h>
#include <execinfo.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "painted_walk.h"
#include "require.h"
#include "route.h"
#include "tripwires.h"

enum { most_hops = 12 };

static int uses_glibc;
static enum entry_point entry;
static unsigned* stack_bytes; /* shared with the trials */

static int walk_once(const struct hop* self) {
  (void)self;
  struct painted_walk walk = {0};
  ucontext_t context;
  getcontext(&context);
  errno = EDOM;
  arm_tripwires();
  if (uses_glibc) backtrace(walk.pcs, 256);
  walk_painted(entry, &context, &walk);
  disarm_tripwires();
  REQUIRE(errno == EDOM && walk.count > 1);
  if (walk.stack_bytes > *stack_bytes) *stack_bytes = walk.stack_bytes;
  _exit(0);
}

static void* follow_route(void* route) {
  follow(route);
  return NULL;
}

int main(int argc, char** argv) {
  REQUIRE(argc == 2 || argc == 3);
  const unsigned long trials = argc == 3 ? strtoul(argv[2], NULL, 10) : 600;
  uses_glibc = strcmp(argv[1], "glibc") == 0;
  stack_bytes = mmap(NULL, sizeof *stack_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  struct hop_menu menu = {0};
  add_sound_hops(&menu);
  add_awkward_hops(&menu);
  add_sframe_hops(&menu);
  for (int i = 0; i < 4; ++i) menu.hops[menu.count++] = hop_by_register; /* catching up adds to every other path */
  uint64_t random = 0;
  for (unsigned trial = 0; trial < trials; ++trial) {
    struct hop route[most_hops + 1];
    choose_route(&menu, &random, route, 1 + trial % most_hops, walk_once);
    entry = next_random(&random) % entry_point_count;
    const int in_thread = next_random(&random) % 2 == 0;
    const pid_t child = fork();
    if (child == 0) {
      pthread_t thread;
      if (!in_thread) follow(route);
      REQUIRE(pthread_create(&thread, NULL, follow_route, route) == 0);
      pause();
    }
    int status = 0;
    REQUIRE(child > 0 && waitpid(child, &status, 0) == child && status == 0);
  }
  printf("stack_bytes %u\n", *stack_bytes);
}
