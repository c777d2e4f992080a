// Clang drops the first parameter of `trimmed`, and leaves `intact` as it is.

#include <stdio.h>

static __attribute__((noinline)) long trimmed(__attribute__((unused)) long unused, long value) {
  return printf("%ld\n", value);
}

static __attribute__((noinline)) long intact(long value) { return printf("%ld\n", value); }

int main(int argc, __attribute__((unused)) char** argv) { return trimmed(111, argc + 221) + intact(argc + 332) == 0; }
