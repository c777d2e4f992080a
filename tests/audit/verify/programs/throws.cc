// Exceptions that pass destructors, are thrown again, and leave a call that has arguments on the stack. With an
// argument there are four landings too, but in none of them does a caller need its frame pointer.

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

[[gnu::noinline]] void fail_plainly() {
  if (destroyed >= 0) throw 1;
}

[[gnu::noinline]] void guarded_plainly(int depth) {
  const Guard guard;
  depth > 1 ? guarded_plainly(depth - 1) : fail_plainly();
}

}  // namespace workload

int main(int argc, char** /*argv*/) {
  try {
    argc > 1 ? workload::guarded_plainly(3) : workload::rethrow();
  } catch (int sum) {
    return sum + workload::destroyed == (argc > 1 ? 4 : 21) ? 0 : 1;
  }
  return 1;
}
