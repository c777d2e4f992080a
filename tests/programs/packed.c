// A library that elsewhere.c loads by itself: unpacked > count.

__attribute__((noipa, visibility("protected"))) void count(void) {
  for (volatile int i = 0; i < 100000; ++i) {
  }
}

void unpacked(int (*keep_going)(void)) {
  while (keep_going()) count();
}
