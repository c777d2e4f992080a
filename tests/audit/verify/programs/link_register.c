// What only AArch64 and RISC-V programs do.

#include <stdlib.h>

#define NOINLINE __attribute__((noinline))

NOINLINE void use(void* memory) { __asm__ volatile("" : : "r"(memory) : "memory"); }

// The linker puts it out of a call's reach, so on AArch64 a veneer leads there, and another back.
NOINLINE __attribute__((section(".far"))) int far_away(int number) {
  use(&number);
  return number + 1;
}

#if defined(__aarch64__)
#include <arm_sve.h>
#include <sys/prctl.h>

NOINLINE static long sum_of_vector(svint64_t vector) {
  svint64_t spilled = vector;
  use(&spilled);
  return svaddv_s64(svptrue_b64(), spilled);
}

NOINLINE static int has_scalable_frames(int bytes) {
  return prctl(PR_SVE_SET_VL, bytes) == bytes && sum_of_vector(svdup_s64(8)) == bytes;
}
#endif

int main(void) {
  static long counter;
  long expected = 2;
  for (int i = 0; i < 2; ++i) __atomic_fetch_add(&counter, 1, __ATOMIC_SEQ_CST);
  if (!__atomic_compare_exchange_n(&counter, &expected, 3, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) abort();
#if defined(__aarch64__)
  if (!has_scalable_frames(32) || !has_scalable_frames(64)) abort();
#endif
  return far_away(1) == 2 ? 0 : 1;
}
