/* Makes the walks whose instructions bench/instructions counts, each between two calls to mark(). Of each four
 * rounds, the last one counts. */

#include <unspool/unspool.h>

#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif

enum { shallow = 32, deep = 96, most_frames = 128 };

static volatile int sink;

FRAME static void mark(void) { sink = 0; }

FRAME static int walk(void) {
  void* pcs[most_frames];
  int count = 0;
  for (int round = 0; round < 4; ++round) {
    mark();
    count = unspool_backtrace(pcs, most_frames);
    mark();
    __asm__ volatile("" : "+r"(round)); /* keeps the rounds at one call site */
  }
  return count;
}

/* A ring of functions with frames of different sizes. */
#define LINK(name, next, size)                              \
  static int next(int depth);                               \
  FRAME static int name(int depth) {                        \
    volatile char locals[size];                             \
    locals[0] = 0;                                          \
    const int count = depth > 1 ? next(depth - 1) : walk(); \
    return count + locals[0];                               \
  }

LINK(first, second, 8)
LINK(second, third, 40)
LINK(third, fourth, 100)
LINK(fourth, first, 300)

int main(void) {
  const unspool_caching modes[] = {UNSPOOL_CACHE_NONE, UNSPOOL_CACHE_RULES, UNSPOOL_CACHE_ALL};
  for (int i = 0; i < 3; ++i) {
    unspool_set_caching(modes[i]);
    const int fewer = first(shallow);
    if (first(deep) - fewer != deep - shallow) return 1;
  }
  return 0;
}
