/* Names and the stacks of other threads, in a program that goes on running. Its argument says which to check. */

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <unspool/unspool.h>

#include "machine.h"
#include "require.h"

enum { patience_ms = 100000 };

static unspool_symbol symbol;
static atomic_int thread_id;
static atomic_int stage;

static const char* name_of(const void* address) {
  REQUIRE(unspool_symbolize(address, &symbol) == 0);
  return symbol.name;
}

__attribute__((noinline)) static void write_painted(void) {
  enum { painted_words = 768 };
  const uint64_t paint = 0xa5c3a5c3a5c3a5c3;
  volatile uint64_t* sp;
  __asm__ volatile(READ_SP : "=r"(sp) : : "memory");
  for (int i = 1; i <= painted_words; ++i) sp[-i] = paint;
  const int error = unspool_write_backtrace(2, NULL);
  int used = painted_words;
  while (used > 0 && sp[-used] == paint) --used;
  REQUIRE(error == 0);
  printf("stack_bytes %d\n", 8 * used);
}

static void check_errors(void) {
  int ends[2];
  REQUIRE(pipe(ends) == 0 && close(ends[0]) == 0);
  errno = EDOM;
  REQUIRE(unspool_write_backtrace(ends[1], NULL) == EPIPE && unspool_write_backtrace(ends[0], NULL) == EBADF);
  REQUIRE(unspool_install_crash_handler(-1) == EBADF && unspool_symbolize(name_of, NULL) == EINVAL);
  REQUIRE(unspool_symbolize(ends, &symbol) == ENOENT && unspool_symbolize(NULL, &symbol) == ENOENT);
  REQUIRE(errno == EDOM);
}

/* The impostor has another name at the same address. */
static void check_replaced_file(const char* path, const char* impostor) {
  const char* function = dlsym(dlopen(path, RTLD_NOW), "planted");
  REQUIRE(strcmp(name_of(function + 1), "planted") == 0 && symbol.name_offset == 1);
  printf("%zx ", symbol.offset - 1);
  for (size_t i = 0; i < symbol.build_id_size; ++i) printf("%02x", symbol.build_id[i]);
  REQUIRE(rename(impostor, path) == 0);
  REQUIRE(strcmp(name_of(function), "") == 0 && strcmp(symbol.module, path) == 0);
}

__attribute__((noinline)) static void spin(void) {
  stage = 2;
  while (stage == 2) {
  }
}

__attribute__((noinline)) static void* run_watched(void* unused) {
  thread_id = (int)syscall(SYS_gettid);
  while (stage == 0) sched_yield();
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, NULL);
  spin();
  return unused;
}

static void check_other_thread(void) {
  const int number = SIGRTMIN + 3;
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, number);
  pthread_sigmask(SIG_BLOCK, &blocked, NULL);
  pthread_t thread;
  REQUIRE(pthread_create(&thread, NULL, run_watched, NULL) == 0);
  while (thread_id == 0) sched_yield();

  /* More requests than can be open at once, whose signals all arrive late. */
  void* late[4] = {0};
  for (int i = 0; i < 10; ++i) REQUIRE(unspool_backtrace_thread(thread_id, number, 1, late, 4, NULL) == -ETIMEDOUT);
  stage = 1;
  while (stage != 2) sched_yield();
  REQUIRE(late[0] == NULL);

  void* pcs[2];
  unspool_end end;
  REQUIRE(unspool_backtrace_thread(thread_id, number, patience_ms, pcs, 2, &end) == 2);
  REQUIRE(strcmp(name_of(pcs[0]), "spin") == 0 && strcmp(name_of((char*)pcs[1] - 1), "run_watched") == 0);
  REQUIRE(end == UNSPOOL_END_BUFFER_FULL);
  REQUIRE(unspool_backtrace_thread(getppid(), number, patience_ms, pcs, 2, NULL) == -ESRCH);
  signal(SIGUSR1, SIG_IGN);
  REQUIRE(unspool_backtrace_thread(thread_id, SIGUSR1, patience_ms, pcs, 2, NULL) == -EBUSY);
  stage = 3;
  pthread_join(thread, NULL);
}

int main(int argc, char** argv) {
  REQUIRE(argc >= 2);
  if (strcmp(argv[1], "write") == 0) write_painted();
  if (strcmp(argv[1], "errors") == 0) check_errors();
  if (strcmp(argv[1], "replaced") == 0) check_replaced_file(argv[2], argv[3]);
  if (strcmp(argv[1], "thread") == 0) check_other_thread();
  return 0;
}
