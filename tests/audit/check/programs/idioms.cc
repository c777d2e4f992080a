// What compilers do to frames and to the flow of control. It is built, never run.

#include <alloca.h>

#include <cstdio>
#include <cstdlib>

#define FUNCTION extern "C" __attribute__((noinline))

volatile long sink;

FUNCTION long use(const volatile void* pointer) { return sink += std::printf("%p", pointer); }

FUNCTION long jump_table(unsigned choice, long value) {
  switch (choice) {
    case 0: return use(&value) + 1;
    case 1: return value * sink;
    case 2: return use(&choice) * value;
    case 3: std::abort();
    case 4: return use(nullptr);
    case 5: return value / sink;
    case 6: return use(&sink) - value;
    default: return -1;
  }
}

FUNCTION long unbounded_jump_table(unsigned choice, long value) {
  switch (choice & 7) {
    case 0: return use(&value) + 1;
    case 1: return value * sink;
    case 2: return use(&choice) * value;
    case 3: return value % sink;
    case 4: return use(nullptr);
    case 5: return value / sink;
    default: __builtin_unreachable();
  }
}

FUNCTION long computed_goto(const unsigned char* code) {
  static void* const labels[] = {&&add, &&print, &&stop};
  long total = 0;
  goto* labels[*code++];
add:
  total += sink;
  goto* labels[*code++];
print:
  total += use(code);
  goto* labels[*code++];
stop:
  return total;
}

FUNCTION __attribute__((cold)) void complain(long value) { use(&value); }

FUNCTION long cold_part(long value) {
  const long first = use(&value);
  if (first == 42) {
    complain(first);
    complain(value);
  }
  return first + use(&sink);
}

FUNCTION __attribute__((noreturn)) void die(long a, long b, long c, long d, long e, long f, long g, long h) {
  std::exit(static_cast<int>(a + b + c + d + e + f + g + h));
}

FUNCTION long never_returning_calls(long value) {
  if (value == 1) die(1, 2, 3, 4, 5, 6, sink, value);
  if (use(&value) == 2) die(sink, 2, 3, 4, 5, 6, 7, sink);
  if (value == 3) std::abort();
  return value;
}

FUNCTION long may_throw(long a, long b, long c, long d, long e, long f, long g, long h) {
  if (a == sink) throw 1;
  return b + c + d + e + f + g + h;
}

struct Guard {
  ~Guard() { use(this); }
};

FUNCTION long landing_pads(long value) {
  const Guard guard;
  try {
    return may_throw(value, sink, sink, sink, sink, sink, sink, sink) + 1;
  } catch (int) {
    return may_throw(sink, sink, sink, sink, sink, sink, sink, value) + 2;
  }
}

FUNCTION long probed_frame() {
  char buffer[100000];
  return use(buffer) + 1;
}

FUNCTION long variable_frame(unsigned size) {
  long total = 0;
  for (unsigned i = 1; i < size; ++i) total += use(alloca(i));
  return total;
}

FUNCTION long aligned_frame() {
  alignas(128) char buffer[256];
  return use(buffer) + 1;
}

FUNCTION long tail_calls(long (*function)(const volatile void*)) { return sink != 0 ? function(&sink) : use(&sink); }

int main() { return 0; }
