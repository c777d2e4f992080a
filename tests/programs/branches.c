// main > outer > sound > sound_leaf and main > outer > damaged > spin, by turns. The test does the damage.

#include "burn.h"

FRAME void sound_leaf(void) {
  for (int count = 0; count < 400000; ++count) __asm__ volatile("");
}

FRAME void damaged(void) { spin(); }

FRAME void sound(void) { sound_leaf(); }

FRAME void outer(void) {
  while (keep_going()) {
    sound();
    damaged();
  }
}

int main(void) {
  outer();
  return 0;
}
