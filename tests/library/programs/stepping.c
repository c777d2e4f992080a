/* Walks the stack after every single instruction, from a handler for SIGTRAP.
 *
 *   stepping routes|longjmp|binding|dlopen
 *
 * A walk is right if it is complete, passes through main(), and gives the same frames in every mode of caching. */

#include <dlfcn.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <ucontext.h>

#include "painted_walk.h"
#include "require.h"
#include "route.h"

enum { trap_flag = 0x100 };

static volatile sig_atomic_t is_stepping;
static void* return_to_main;
static unsigned steps, wrong, in_loader, stack_bytes;
static const void* loader_base;

static void on_step(int number, siginfo_t* info, void* context) {
  (void)number, (void)info;
  greg_t* registers = ((ucontext_t*)context)->uc_mcontext.gregs;
  registers[REG_EFL] = is_stepping ? registers[REG_EFL] | trap_flag : registers[REG_EFL] & ~trap_flag;
  struct painted_walk walks[3];
  for (int i = 0; i < 3; ++i) {
    unspool_set_caching(i == 0 ? UNSPOOL_CACHE_NONE : UNSPOOL_CACHE_ALL);
    walk_painted(i == 2 ? by_backtrace_from : by_walk_from, context, &walks[i]);
    if (walks[i].stack_bytes > stack_bytes) stack_bytes = walks[i].stack_bytes;
  }
  int right = 0;
  for (int i = 0; i < walks[0].count; ++i) right |= walks[0].pcs[i] == return_to_main;
  for (int i = 1; i < 3; ++i) {
    right &= walks[i].count == walks[0].count &&
             memcmp((void*)walks[i].pcs, (void*)walks[0].pcs, walks[0].count * sizeof(void*)) == 0;
  }
  ++steps;
  struct dl_find_object found;
  in_loader += _dl_find_object(walks[0].pcs[0], &found) == 0 && found.dlfo_map_start == loader_base;
  if (right && walks[0].end == UNSPOOL_END_COMPLETE && walks[1].end == UNSPOOL_END_COMPLETE) return;
  if (++wrong < 20)
    dprintf(2, "at %p: %d frames, %s\n", walks[0].pcs[0], walks[0].count, unspool_end_name(walks[0].end));
}

static jmp_buf landing;

static int arrive(const struct hop* self) { return (int)self->argument; }
static int jump_back(const struct hop* self) { longjmp(landing, (int)self->argument); }

static void follow_routes(void) {
  hop_function* const handwritten[] = {hop_by_register, hop_by_expression, hop_without_table, hop_with_wrong_table};
  for (unsigned outer = 0; outer < compiled_hop_count; ++outer) {
    for (unsigned inner = 0; inner < 4; ++inner) {
      follow((struct hop[]){
          {hop_by_register, 0}, {framed_hops[outer], 40}, {handwritten[inner], 0}, {lean_hops[outer], 9}, {arrive, 0}});
    }
  }
}

static void jump(void) {
  if (setjmp(landing) == 0)
    follow((struct hop[]){{lean_hops[hop_saving], 0}, {framed_hops[hop_alloca], 99}, {jump_back, 1}});
}

static void bind_lazily(void) { REQUIRE(getppid() >= 0); }

static void load_and_unload(void) {
  void* library = dlopen(HOPS_LIBRARY, RTLD_LAZY);
  hop_function* const* hops = (hop_function* const*)dlsym(library, "library_hops");
  follow((struct hop[]){{hops[hop_sorting], 0}, {arrive, 0}});
  dlclose(library);
}

__attribute__((noinline)) static void step_through(void (*work)(void)) {
  return_to_main = __builtin_return_address(0);
  is_stepping = 1;
  __asm__ volatile("int3" : : : "memory");
  work();
  is_stepping = 0;
  __asm__ volatile("nop" : : : "memory");
}

int main(int argc, char** argv) {
  REQUIRE(argc == 2);
  loader_base = (const void*)getauxval(AT_BASE);
  const struct sigaction action = {.sa_sigaction = on_step, .sa_flags = SA_SIGINFO};
  sigaction(SIGTRAP, &action, NULL);
  if (strcmp(argv[1], "routes") == 0) step_through(follow_routes);
  if (strcmp(argv[1], "longjmp") == 0) step_through(jump);
  if (strcmp(argv[1], "binding") == 0) step_through(bind_lazily);
  if (strcmp(argv[1], "dlopen") == 0) step_through(load_and_unload);
  printf("steps %u wrong %u in_loader %u stack_bytes %u\n", steps, wrong, in_loader, stack_bytes);
}
