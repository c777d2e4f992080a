#include "call_graph.h"

#define TIMES_4(F, n) F(n##0) F(n##1) F(n##2) F(n##3)
#define TIMES_16(F, n) TIMES_4(F, n##0) TIMES_4(F, n##1) TIMES_4(F, n##2) TIMES_4(F, n##3)
#define TIMES_64(F, n) TIMES_16(F, n##0) TIMES_16(F, n##1) TIMES_16(F, n##2) TIMES_16(F, n##3)
#define TIMES_256(F, n) TIMES_64(F, n##0) TIMES_64(F, n##1) TIMES_64(F, n##2) TIMES_64(F, n##3)
#define TIMES_1024(F, n) TIMES_256(F, n##0) TIMES_256(F, n##1) TIMES_256(F, n##2) TIMES_256(F, n##3)
#define TIMES_4096(F, n) TIMES_1024(F, n##0) TIMES_1024(F, n##1) TIMES_1024(F, n##2) TIMES_1024(F, n##3)

static volatile long source;

/* Values that live across the call take callee-saved registers. */
#define LIVE(n, i) ((n) % 7 > (i) ? source : 0)
#define DEFINE(n)                                                              \
  static long function_##n(const struct Step* step) {                          \
    volatile char locals[1 + (n) % 23 * 8];                                    \
    const long a = LIVE(n, 0), b = LIVE(n, 1), c = LIVE(n, 2), d = LIVE(n, 3); \
    const long e = LIVE(n, 4), f = LIVE(n, 5);                                 \
    locals[0] = 0;                                                             \
    const long result = step[1].function(step + 1);                            \
    return ((((((result + a) ^ b) + c) ^ d) + e) ^ f) + locals[0] + (n);       \
  }
TIMES_4096(DEFINE, 1)

typedef long WithArguments(const struct Step*, long, long, long, long, long, long, long);

/* The number of a site, from its digits in base 4. */
#define SITE(n) ((n) / 10000 % 10 * 256 + (n) / 1000 % 10 * 64 + (n) / 100 % 10 * 16 + (n) / 10 % 10 * 4 + (n) % 10)
#define CASE(n) \
  case SITE(n): return next(step + 1, 1, 2, 3, 4, 5, (n), (n)) * (n);

static long large(const struct Step* step) {
  WithArguments* const next = (WithArguments*)(void (*)(void))step[1].function;
  switch (site_at_step(step)) {
    TIMES_1024(CASE, 1)
    default: return 0;
  }
}

#define LIST(n) {function_##n},
const struct CallGraph GRAPH = {{TIMES_4096(LIST, 1)}, {large}};
