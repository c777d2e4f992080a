// daemon FORKS: puts itself in the background by that many forks, and then works.

#include <stdlib.h>
#include <unistd.h>

#include "burn.h"

FRAME void serve(void) {
  while (keep_going()) spin();
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  for (long forks = strtol(argv[1], NULL, 10); forks > 0; --forks) {
    if (fork() != 0) _exit(7);
    setsid();
  }
  serve();
}
