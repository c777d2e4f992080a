// main > outer > middle > spin
//   chain            once
//   chain stepped    prints "ready", then once for each line of input, printing "done N" after it
//   chain endless    prints "ready", then until it is killed

#include <stdio.h>
#include <string.h>

#include "burn.h"

FRAME void middle(void) {
  volatile char locals[300];
  locals[0] = 0;
  spin();
  locals[1] = locals[0];
}

FRAME void outer(void) {
  while (keep_going()) middle();
}

int main(int argc, char** argv) {
  if (argc == 1) {
    outer();
    return 0;
  }
  const int endless = strcmp(argv[1], "endless") == 0;
  dprintf(1, "ready\n");
  for (int step = 1; endless || getchar() != EOF; ++step) {
    outer();
    dprintf(1, "done %d\n", step);
  }
  return 0;
}
