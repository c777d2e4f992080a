// A library that elsewhere.c loads by itself: unpacked > count.

#include "burn.h"

FRAME __attribute__((visibility("protected"))) void count(void) {
  for (volatile int i = 0; i < 100000; ++i) {
  }
}

void unpacked(int (*goes_on)(void)) {
  while (goes_on()) count();
}
