// abyss DEPTH: a C11 thread spins under that many frames of descend().

#include <stdlib.h>
#include <threads.h>

#include "burn.h"

FRAME void descend(long depth) {
  if (depth > 1) descend(depth - 1);
  while (depth == 1 && keep_going()) spin();
}

FRAME int diver(void* depth) {
  descend(strtol(depth, NULL, 10));
  return 0;
}

int main(int argc, char** argv) {
  thrd_t thread;
  return argc != 2 || thrd_create(&thread, diver, argv[1]) != thrd_success || thrd_join(thread, NULL) != thrd_success;
}
