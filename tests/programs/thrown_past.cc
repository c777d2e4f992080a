// One call site calls `traced` twice, whose tail call throws the second time, and then a function that sleeps.

#include <unistd.h>

#include "burn.h"

#define APART extern "C" FRAME

APART void inner(int throws) {
  if (throws != 0) throw 1;
}

APART void traced(int throws) { inner(throws); }
APART void sleeps(int /*unused*/) { usleep(200'000); }

APART void call(void (*function)(int), int argument) {
  try {
    function(argument);
  } catch (int) {  // NOLINT(bugprone-empty-catch): the throw is the point
  }
}

int main() {
  call(traced, 0);
  call(traced, 1);
  call(sleeps, 0);
  call(traced, 0);
}
