//   services vdso      main > read_clock > clock_gettime > the vDSO
//   services kernel    main > read_zeros > read > the kernel, and main > read_zeros > spin

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "burn.h"

FRAME void read_clock(void) {
  struct timespec now;
  while (keep_going()) {
    for (int count = 0; count < 5000; ++count) clock_gettime(CLOCK_MONOTONIC, &now);
  }
}

FRAME void read_zeros(int zeros) {
  static char buffer[1 << 16];
  while (keep_going()) {
    for (int count = 0; count < 100; ++count) {
      if (read(zeros, buffer, sizeof buffer) < 0) abort();
    }
    spin();
  }
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  if (strcmp(argv[1], "vdso") == 0) {
    read_clock();
  } else {
    read_zeros(open("/dev/zero", O_RDONLY));
  }
  return 0;
}
