// Exceptions that pass destructors, are thrown again, and leave a call that has arguments on the stack.

namespace workload {

volatile int destroyed = 0;

struct Guard {
  ~Guard() { destroyed = destroyed + 1; }
};

[[gnu::noinline]] void fail(int a, int b, int c, int d, int e, int f, int g, int h) {
  if (destroyed >= 0) throw a + b + c + d + e + f + g + h;
}

[[gnu::noinline]] void guarded() {
  const Guard guard;
  fail(destroyed, 2, 3, 4, 5, 6, destroyed, destroyed);
}

[[gnu::noinline]] void rethrow() {
  try {
    guarded();
  } catch (...) {
    throw;
  }
}

}  // namespace workload

int main() {
  try {
    workload::rethrow();
  } catch (int sum) {
    return sum == 20 && workload::destroyed == 1 ? 0 : 1;
  }
  return 1;
}
