static inline __attribute__((always_inline)) unsigned long inner(unsigned long rounds) {
  volatile unsigned long sum = 0;
  while (rounds-- > 0) sum += rounds; /* the hot line */
  return sum;
}

static inline __attribute__((always_inline)) unsigned long middle(unsigned long rounds) { return inner(rounds) * 3; }

__attribute__((noinline)) unsigned long outer(unsigned long rounds) { return middle(rounds) + 1; }
