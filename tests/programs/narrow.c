// A 32-bit x86 program that needs no system's headers: _start > outer > middle, which calls spin, and raises a signal
// whose handler does. It is linked to the C library itself.

#include "burn.h"

int raise(int number);
void (*signal(int number, void (*handler)(int)))(int);
__attribute__((noreturn)) void _exit(int status);  // NOLINT: the C library's

static volatile unsigned sum;

FRAME void spin(void) {
  for (int i = 0; i < 20000; ++i) sum += i;
}

FRAME void handle(int number) {
  spin();
  sum += number;
}

FRAME void middle(void) {
  volatile char locals[200];
  locals[0] = 0;
  spin();
#ifdef SIGNALS
  raise(10);
#endif
  sum += locals[0];
}

FRAME __attribute__((force_align_arg_pointer)) void outer(void) {
  signal(10, handle);
  for (int i = 0; i < 4000; ++i) middle();
  _exit(0);
}

__asm__(
    ".globl _start\n.type _start, @function\n_start: .cfi_startproc\n.cfi_undefined eip\nxor %ebp, %ebp\ncall "
    "outer\nhlt\n"
    ".cfi_endproc\n.size _start, . - _start");
