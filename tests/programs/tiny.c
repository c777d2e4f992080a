// main > outer > first > second > third, in functions that are little but prologue and epilogue.

#include "burn.h"

FRAME long third(long value) {
  volatile long locals[24];
  locals[0] = value;
  return locals[0];
}

FRAME long second(long one, long two, long three) { return third(one) * two + third(two) * three + one; }

FRAME long first(long value) { return second(value, value + 1, value + 2) + second(value, 3, 4) + value; }

FRAME void outer(void) {
  while (keep_going()) {
    for (long count = 0; count < 20000; ++count) first(count);
  }
}

int main(void) {
  outer();
  return 0;
}
