// shapes NAME: main > outer > the function that the table at the end gives for NAME, over and over.
// Nothing under outer calls libc, where a stray sample would be off the known path.

#include <alloca.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "burn.h"

typedef void Function(void);
typedef void Relay(Function*);

// From shapes_x86_64.S.
Function slow_prologue, cfa_on_r10, cfa_on_rbx, cfa_in_memory, return_address_in_register, ends_in_call, trap_at_entry,
    clobber_registers;
Relay bare_outer;
extern const size_t bare_size;

// An over-aligned local with alloca makes GCC keep the CFA in memory, at [rbp - n].
FRAME void realigned(void) {
  static volatile size_t size = 100;
  _Alignas(128) char aligned[128];
  char* sized = alloca(size);
  __asm__ volatile("" : : "r"(aligned), "r"(sized) : "memory");
  clobber_registers();
}

FRAME void never_returns(void) {
  while (keep_going()) spin();
  __asm__ volatile("syscall" : : "a"(SYS_exit_group), "D"(0));
}

static Relay* relay = bare_outer;

FRAME void between(void) { relay(clobber_registers); }

FRAME void through_relay(void) { relay(between); }

static void prepare_jit(void) {
  void* code = mmap(NULL, bare_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (code == MAP_FAILED) abort();
  memcpy(code, (const void*)bare_outer, bare_size);
  if (mprotect(code, bare_size, PROT_READ | PROT_EXEC) != 0) abort();
  relay = (Relay*)code;
}

static int nested_traps;

// It never returns: as the kernel enters and leaves a handler, the registers are for a moment neither's.
FRAME void handler(int number) {
  (void)number;
  if (nested_traps-- > 0) trap_at_entry();
  never_returns();
}

static void handle_traps(int flags) {
  const struct sigaction action = {.sa_handler = handler, .sa_flags = SA_NODEFER | flags};
  if (sigaction(SIGILL, &action, NULL) != 0) abort();
}

static void prepare_signal(void) { handle_traps(0); }

static void prepare_nested_signals(void) {
  nested_traps = 1;
  handle_traps(0);
}

static void prepare_signal_stack(void) {
  static char memory[1 << 16];
  const stack_t stack = {.ss_sp = memory, .ss_size = sizeof memory};
  if (sigaltstack(&stack, NULL) != 0) abort();
  handle_traps(SA_ONSTACK);
}

FRAME void descend(int depth, size_t frame_size) {
  volatile char* locals = alloca(frame_size);
  for (size_t index = 0; index < frame_size; index += 1024) locals[index] = 1;  // the kernel copies only touched pages
  if (depth > 1) descend(depth - 1, frame_size);
  never_returns();
}

FRAME void many_frames(void) { descend(300, 16); }

FRAME void huge_frames(void) { descend(30, 16384); }

FRAME void outer(Function* function) {
  while (keep_going()) function();
}

static const struct Shape {
  const char* name;
  Function* function;
  Function* prepare;
} shapes[] = {
    {"slow_prologue", slow_prologue, NULL},
    {"cfa_on_r10", cfa_on_r10, NULL},
    {"cfa_on_rbx", cfa_on_rbx, NULL},
    {"cfa_in_memory", cfa_in_memory, NULL},
    {"return_address_in_register", return_address_in_register, NULL},
    {"ends_in_call", ends_in_call, NULL},
    {"realigned", realigned, NULL},
    {"no_tables", through_relay, NULL},
    {"jit", through_relay, prepare_jit},
    {"signal", trap_at_entry, prepare_signal},
    {"nested_signals", trap_at_entry, prepare_nested_signals},
    {"signal_stack", trap_at_entry, prepare_signal_stack},
    {"many_frames", many_frames, NULL},
    {"huge_frames", huge_frames, NULL},
};

int main(int argc, char** argv) {
  for (const struct Shape* shape = shapes; shape < shapes + sizeof shapes / sizeof *shapes; ++shape) {
    if (argc != 2 || strcmp(argv[1], shape->name) != 0) continue;
    if (shape->prepare) shape->prepare();
    outer(shape->function);
    return 0;
  }
  return 2;
}
