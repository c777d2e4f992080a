// The annotation's tests know what runs on each line that has a comment.

#include <stdint.h>

#include "words.h"

static volatile uint64_t sink;

__attribute__((noinline)) static void leaf(uint64_t rounds) {
  for (uint64_t i = 0; i < rounds; ++i) sink = mix(sink);  // in leaf
}

static void (*volatile through_pointer)(uint64_t) = leaf;

__attribute__((noinline)) static void outer(uint64_t rounds) {
  for (uint64_t i = 0; i < rounds; ++i) sink = mix(sink + i);  // in outer
  through_pointer(rounds);                                     // indirect call
  sink = 0;
}

int main(void) {
  for (int i = 0; i < 20; ++i) outer(1000000);
  return 0;
}
