/* Prints the system calls of one warm walk in each of several places. The parent counts those that the child makes
 * between two calls of getppid(). */

#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unspool/unspool.h>

#include "require.h"
#include "route.h"

enum { stack_size = 256 << 10, most_hops = 4000, fiber_count = 2000 };

static struct hop route[most_hops + 1];

static int walk_warm(const struct hop* self) {
  static void* pcs[most_hops + 16];
  for (int round = 0; round < 3; ++round) {
    if (round == 2) getppid();
    unspool_end end = UNSPOOL_END_STOPPED;
    REQUIRE(unspool_capture(NULL, pcs, most_hops + 16, &end) > self - route && end == UNSPOOL_END_COMPLETE);
  }
  getppid();
  return 0;
}

static void lay_route(hop_function* call, unsigned depth) {
  for (unsigned i = 0; i < depth; ++i) route[i].call = call;
  route[depth].call = walk_warm;
}

static void follow_route(void) { follow(route); }

static void run_fiber(char* stack) {
  ucontext_t caller;
  ucontext_t fiber;
  getcontext(&fiber);
  fiber.uc_stack = (stack_t){stack, 0, stack_size};
  fiber.uc_link = &caller;
  makecontext(&fiber, follow_route, 0);
  swapcontext(&caller, &fiber);
}

static void deep_fiber(char* stacks) {
  lay_route(hop_of_32_bytes, most_hops);
  run_fiber(stacks);
}

static void shallow_fiber(char* stacks) {
  lay_route(hop_of_32_bytes, 200);
  run_fiber(stacks);
}

static void declared_fibers(char* stacks) {
  for (size_t i = 0; i < fiber_count; ++i) REQUIRE(unspool_declare_stack(stacks + i * stack_size, stack_size) == 0);
  lay_route(hop_of_32_bytes, 200);
  for (size_t i = 0; i < fiber_count; i += 7) run_fiber(stacks + i * stack_size);
}

static void generated_code(char* stacks) {
  (void)stacks;
  lay_route(generate_hop(), 8);
  follow_route();
}

static void no_build_id(char* stacks) {
  (void)stacks;
  lay_route(load_hops(BARE_HOPS_LIBRARY)[hop_plain], 8);
  follow_route();
}

static void count_calls(const char* name, void (*work)(char*)) {
  const pid_t child = fork();
  if (child == 0) {
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    char* stacks = mmap(NULL, (size_t)fiber_count * stack_size, PROT_READ | PROT_WRITE, flags, -1, 0);
    REQUIRE(stacks != MAP_FAILED && ptrace(PTRACE_TRACEME, 0, 0, 0) == 0 && raise(SIGSTOP) == 0);
    work(stacks);
    _exit(0);
  }
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child && ptrace(PTRACE_SETOPTIONS, child, 0, PTRACE_O_TRACESYSGOOD) == 0);
  unsigned marks = 0;
  unsigned calls = 0;
  while (ptrace(PTRACE_SYSCALL, child, 0, 0) == 0 && waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
    struct __ptrace_syscall_info call;
    REQUIRE(WSTOPSIG(status) == (SIGTRAP | 0x80) && ptrace(PTRACE_GET_SYSCALL_INFO, child, sizeof call, &call) > 0);
    if (call.op != PTRACE_SYSCALL_INFO_ENTRY) continue;
    if (call.entry.nr == SYS_getppid) {
      ++marks;
    } else {
      calls += marks % 2;
    }
  }
  REQUIRE(status == 0 && marks >= 2);
  printf("%s %u\n", name, calls);
  (void)fflush(stdout);
}

#define COUNT_CALLS(work) count_calls(#work, work)

int main(void) {
  COUNT_CALLS(deep_fiber);
  COUNT_CALLS(shallow_fiber);
  COUNT_CALLS(declared_fibers);
  COUNT_CALLS(generated_code);
  COUNT_CALLS(no_build_id);
}
