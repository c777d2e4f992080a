/* Frames of every kind that a compiler makes. HOPS names the table. */

#include <alloca.h>
#include <stdlib.h>

#include "route.h"

#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")

static int plain(const struct hop* self) { return follow(self + 1) + 1; }

/* Without frame pointers, it leaves rubbish in rbp. */
static int saving(const struct hop* self) {
  const volatile uintptr_t* source = &self->argument;
  const uintptr_t a = *source, b = *source, c = *source, d = *source, e = *source, f = *source;
  const uintptr_t result = follow(self + 1);
  return (int)(((((result * a + b) * c) ^ d) + e) * f);
}

static int with_stack_arguments(const struct hop* self, long a, long b, long c, long d, long e, long f, long g) {
  return follow(self + 1) + (int)(a + b + c + d + e + f + g);
}

static int pushing(const struct hop* self) {
  __typeof__(with_stack_arguments)* volatile callee = with_stack_arguments;
  return callee(self, 1, 2, 3, 4, 5, 6, 7) + 1;
}

static int with_alloca(const struct hop* self) {
  KEEP(alloca(self->argument % 512 + 1));
  return follow(self + 1) + 1;
}

/* GCC describes this frame by expressions. */
static int realigned(const struct hop* self) {
  _Alignas(64) char aligned[64];
  KEEP(aligned);
  KEEP(alloca(self->argument % 128 + 1));
  return follow(self + 1) + 1;
}

static int compare_by_following(const void* left, const void* right) {
  (void)right;
  return follow(*(const struct hop* const*)left);
}

static int sorting(const struct hop* self) {
  const struct hop* pair[] = {self + 1, self + 1};
  qsort((void*)pair, 2, sizeof *pair, compare_by_following);
  return 0;
}

/* Too large for a packed rule. */
static int huge(const struct hop* self) {
  char buffer[600 << 10];
  KEEP(buffer);
  return follow(self + 1) + 1;
}

hop_function* const HOPS[compiled_hop_count] = {plain, saving, pushing, with_alloca, realigned, sorting, huge};
