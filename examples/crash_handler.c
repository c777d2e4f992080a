/* A crash handler that also works when the stack has overflowed or is damaged.
 *
 *   cc -o crash_handler crash_handler.c $(pkg-config --cflags --libs unspool)
 *   ./crash_handler [overflow]
 *   addr2line -Cfipe crash_handler OFFSET...      or a library, and the offsets printed for it
 */

#define _GNU_SOURCE

#include <dlfcn.h>
#include <link.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>
#include <unspool/unspool.h>

/* printf() is not for signal handlers. */
static void print(const char* text) {
  if (write(STDERR_FILENO, text, strlen(text)) < 0) return;
}

static void print_hex(uintptr_t number) {
  char digits[17] = {0};
  char* first = digits + 16;
  do *--first = "0123456789abcdef"[number % 16];
  while ((number /= 16) != 0);
  print("0x");
  print(first);
}

/* As FILE+OFFSET. Unlike dladdr(), _dl_find_object() of glibc 2.35 takes no lock. */
static void print_address(uintptr_t address) {
#ifdef DLFO_STRUCT_HAS_EH_DBASE
  struct dl_find_object found;
  if (_dl_find_object((void*)address, &found) == 0) {
    print(found.dlfo_link_map->l_name[0] != '\0' ? found.dlfo_link_map->l_name : "program");
    print("+");
    address -= found.dlfo_link_map->l_addr;
  }
#endif
  print_hex(address);
}

static int print_frame(const unspool_frame* frame, void* frames_left) {
  print("  ");
  print_address((uintptr_t)frame->pc - (frame->interrupted ? 0 : 1));
  print(" by ");
  print(unspool_method_name(frame->method));
  print("\n");
  return --*(int*)frames_left == 0;
}

static void on_crash(int number, siginfo_t* info, void* context) {
  int frames_left = 32;
  (void)info;
  print("crashed at:\n");
  print(unspool_end_name(unspool_walk(context, print_frame, &frames_left)));
  print("\n");
  raise(number); /* SA_RESETHAND has restored the default action */
}

/* Each thread that may overflow its stack needs an alternate stack of its own. */
static void install_crash_handler(void) {
  static char alternate_stack[32 * 1024];
  static const int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
  const stack_t stack = {.ss_sp = alternate_stack, .ss_size = sizeof alternate_stack};
  const struct sigaction action = {.sa_sigaction = on_crash, .sa_flags = (int)(SA_SIGINFO | SA_ONSTACK | SA_RESETHAND)};
  sigaltstack(&stack, NULL);
  for (size_t i = 0; i < sizeof signals / sizeof *signals; ++i) sigaction(signals[i], &action, NULL);
}

static int (*volatile next_step)(void);

__attribute__((noinline)) static int take_step(void) { return next_step() + 1; }

int main(int argc, char** argv) {
  install_crash_handler();
  if (argc > 1 && strcmp(argv[1], "overflow") == 0) next_step = take_step;
  return take_step() + 1;
}
