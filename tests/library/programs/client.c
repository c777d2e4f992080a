/* A user's program, to be linked in every way. It checks its stack against the return addresses that its functions
 * note, directly and through a signal frame, in the main thread and in another.
 *
 * With -DBY_NAME it finds the function that its first argument names at run time, in the library of its second if any.
 * With -DEXECINFO it calls backtrace(), through a frame that glibc's cannot pass. */

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>

#include "machine.h"
#include "require.h"

#if defined(BY_NAME)
static int (*take_backtrace)(void**, int);
#elif defined(EXECINFO)
#include <execinfo.h>
#define take_backtrace backtrace
#else
#include <unspool/unspool.h>
#define take_backtrace unspool_backtrace
#endif

void call_without_table(void (*function)(int), int argument);
__asm__(".text; .p2align 2; call_without_table: " CALL_WITHOUT_TABLE);

enum { depth = 5 };
static void* volatile noted[depth];

__attribute__((noinline)) static void check(int signal_number) {
  void* pcs[64];
  for (int round = 0; round < 3; ++round) {
    const int count = take_backtrace(pcs, 64);
    int first = 0;
    while (first < count && pcs[first] != noted[0]) ++first;
    REQUIRE(first + depth <= count && (signal_number != 0 ? first > 3 : first == 3));
    for (int i = 0; i < depth; ++i) REQUIRE(pcs[first + i] == noted[i]);
  }
}

__attribute__((noinline)) static void descend(int level) {
  noted[level] = __builtin_return_address(0);
  if (level > 0) {
    descend(level - 1);
  } else {
    call_without_table(check, 0);
    raise(SIGUSR1);
  }
  noted[level] = NULL;
}

static void* in_thread(void* unused) {
  descend(depth - 1);
  return unused;
}

int main(int argc, char** argv) {
  (void)argc, (void)argv;
#ifdef BY_NAME
  take_backtrace = (int (*)(void**, int))dlsym(argc > 2 ? dlopen(argv[2], RTLD_LAZY) : RTLD_DEFAULT, argv[1]);
  REQUIRE(take_backtrace != NULL);
#endif
  const struct sigaction action = {.sa_handler = check};
  sigaction(SIGUSR1, &action, NULL);
  in_thread(NULL);
  pthread_t thread;
  REQUIRE(pthread_create(&thread, NULL, in_thread, NULL) == 0 && pthread_join(thread, NULL) == 0);
  puts("right");
}
