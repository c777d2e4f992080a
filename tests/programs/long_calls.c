// main > outer > middle > ask_kernel, whose system calls each last for several ticks.

#include <sys/syscall.h>

#include "burn.h"

static char noise[1 << 20];

// Not through libc, which keeps no frame pointers.
FRAME long ask_kernel(void) {
  volatile char locals[300];
  long result = SYS_getrandom;
  locals[0] = 0;
  __asm__ volatile("syscall" : "+a"(result) : "D"(noise), "S"(sizeof noise), "d"(0) : "rcx", "r11", "memory");
  return result + locals[0];
}

FRAME void middle(void) {
  ask_kernel();
  for (int round = 0; round < 3; ++round) spin();
}

FRAME void outer(void) {
  while (keep_going()) middle();
}

int main(void) {
  volatile char secret[] = "a password on the stack";
  outer();
  return secret[0] == 0;
}
