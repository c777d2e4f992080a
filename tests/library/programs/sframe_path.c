/* Prints its own stack from a signal's handler, a frame a line with how it was found, and then why the walk ended. */

#include <alloca.h>
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>
#include <unspool/unspool.h>

#define FRAME __attribute__((noinline, visibility("default")))
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")

static int print_frame(const unspool_frame* frame, void* data) {
  (void)data;
  Dl_info place = {0};
  dladdr((char*)frame->pc - !frame->interrupted, &place);
  printf("%s by %s\n", place.dli_sname != NULL ? place.dli_sname : "?", unspool_method_name(frame->method));
  return 0;
}

FRAME void handler(int number) {
  (void)number;
  puts(unspool_end_name(unspool_walk(NULL, print_frame, NULL)));
  fflush(stdout);
  _exit(0);
}

FRAME void trapping(void) {
  char locals[3000];
  KEEP(locals);
  __builtin_trap();
}

FRAME void with_alloca(int size) {
  void (*volatile callee)(void) = trapping;
  KEEP(alloca(size));
  callee();
}

int main(int argc, char** argv) {
  (void)argv;
  const struct sigaction action = {.sa_handler = handler};
  sigaction(SIGILL, &action, NULL);
  sigaction(SIGTRAP, &action, NULL);
  with_alloca(argc * 100);
  return 1;
}
