// main > outer > the calls that the argument names, for a build with frame pointers. outer's frame is larger than any
// window of stack that comes with a call chain, so only the chain leads past it.

#include <stdlib.h>
#include <string.h>

#include "burn.h"

void library_function(void);

FRAME long third(long value) {
  volatile long locals[24];
  locals[0] = value;
  return locals[0];
}

FRAME long second(long one, long two) { return third(one) * two + third(two); }

FRAME void tiny(void) {
  for (long count = 0; count < 20000; ++count) second(count, 3);
}

FRAME void plt(void) {
  for (int count = 0; count < 20000; ++count) library_function();
}

// Its frame is set up only on the path that calls.
FRAME long wrapped(long value) {
  if (value % 64 != 0) return value * value / 7;
  return third(value) + value;
}

FRAME void shrink_wrapped(void) {
  for (long count = 0; count < 20000; ++count) wrapped(count);
}

// NOLINTNEXTLINE(misc-no-recursion): the depth is the point
FRAME void descend(int depth) {
  if (depth > 1) {
    descend(depth - 1);
  } else {
    spin();
  }
  __asm__ volatile("");
}

FRAME void deep(void) { descend(300); }

// Its frame hides qsort's from the window, and Debian's libc keeps no frame pointers.
FRAME int compare(const void* one, const void* other) {
  volatile char ballast[8192];
  ballast[0] = ballast[sizeof ballast - 1] = 0;
  spin();
  return *(const int*)one - *(const int*)other + ballast[0];
}

FRAME void callback(void) {
  int numbers[] = {2, 1};
  qsort(numbers, 2, sizeof numbers[0], compare);
}

FRAME void outer(void (*work)(void)) {
  volatile char ballast[8192];
  for (size_t i = 0; i < sizeof ballast; ++i) ballast[i] = 0;
  while (keep_going()) work();
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*work)(void);
  } choices[] = {
      {"tiny", tiny}, {"plt", plt}, {"shrink_wrapped", shrink_wrapped}, {"deep", deep}, {"callback", callback}};
  for (size_t i = 0; argc == 2 && i < sizeof choices / sizeof choices[0]; ++i) {
    if (strcmp(argv[1], choices[i].name) != 0) continue;
    outer(choices[i].work);
    return 0;
  }
  return 2;
}
