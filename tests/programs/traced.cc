// Calls with known counts, for `unspool trace`. The first argument names the function that main() runs.

#include <dlfcn.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <thread>

#include "burn.h"

enum Way { returns, recurses, tail_calls, throws, jumps, sleeps, yields };

namespace shop {
struct Till {
  FRAME static int add(int price) { return price + 1; }
  FRAME static double add(double price) { return price + 2; }
};
}  // namespace shop

// NOLINTBEGIN(misc-use-anonymous-namespace,clang-diagnostic-unknown-attributes,clang-diagnostic-unused-function)
// The tests need C's names and GCC's attributes.
static thread_local std::jmp_buf escape;
static ucontext_t contexts[2];
static volatile long sink;
static const char* library;

extern "C" {

// With one return each, the two fit the hardware's four breakpoints.
#define ONE_RETURN __attribute__((optimize("Os")))

FRAME ONE_RETURN long finish(int way) {
  if (way == sleeps) usleep(200'000);
  if (way == throws) throw way;
  if (way == jumps) std::longjmp(escape, 1);  // NOLINT(cert-err52-cpp): a way to leave that must be counted
  if (way == yields) swapcontext(&contexts[1], &contexts[0]);
  return way;
}

FRAME ONE_RETURN long work(int way, int depth) {  // NOLINT(misc-no-recursion): the point
  if (way == recurses && depth > 1) sink = work(way, depth - 1);
  if (way > recurses) return finish(way);
  return depth;
}

FRAME long caller(int way) {
  if (setjmp(escape) != 0) return -1;  // NOLINT(cert-err52-cpp)
  try {
    return work(way, 3) + 1;
  } catch (int) {
    return -2;
  }
}

// It is in no stack, having jumped to work().
FRAME long forwarder() { return work(returns, 1); }

FRAME void rounds(int count, long* total) {
  for (int round = 0; round < count; ++round) {
    for (const int way : {returns, recurses, tail_calls, throws, jumps}) *total += caller(way);
    *total += forwarder();
  }
}

FRAME void in_thread(long* total) {
  rounds(200, total);
  sink = 1;
}

FRAME void mixed() {
  long totals[4] = {};
  std::thread threads[3];
  for (int i = 0; i < 3; ++i) threads[i] = std::thread(in_thread, totals + i);
  for (std::thread& thread : threads) thread.join();
  if (fork() == 0) {
    rounds(50, totals + 3);
    _exit(totals[3] == 50 * 9 ? 7 : 1);
  }
  int status = 0;
  wait(&status);
  std::printf("%ld %ld %ld %d\n", totals[0], totals[1], totals[2], WEXITSTATUS(status));
}

FRAME void rare_path() { sink = work(sleeps, 1) + 1; }

FRAME void spikes() {
  for (int call = 0; call < 20'000; ++call) {
    if (call % 4'000 == 777) {
      rare_path();
    } else {
      sink = work(returns, 1);
    }
  }
}

FRAME void on_fiber() { sink = work(yields, 1) + 1; }

// The fiber's call is open while one is made above it and one below.
FRAME void fibers() {
  static char stack[1 << 16];
  getcontext(&contexts[1]);
  contexts[1].uc_stack = {stack, 0, sizeof stack};
  contexts[1].uc_link = &contexts[0];
  makecontext(&contexts[1], on_fiber, 0);
  swapcontext(&contexts[0], &contexts[1]);
  sink = work(returns, 1);
  swapcontext(&contexts[0], &contexts[1]);
  sink = work(returns, 1);
}

// GCC splits its rest off as checked.part.0, and the call of abort() as checked.part.0.cold.
long checked(const long* value) {
  if (__builtin_expect(value == nullptr, 1)) return 0;
  for (long i = 0; i < *value; ++i) {
    if (std::printf("%s", "") < 0 || std::fflush(stdout) != 0 || getpid() < 0 || getppid() < 0) std::abort();
    sink = getuid() + getgid() + geteuid() + getegid() + i;
  }
  return *value + sink;
}

__attribute__((noinline)) static long scaled(long value, long factor) { return sink * factor + value; }

static inline long absorbed(long value) { return value * sink; }

FRAME long chosen_one(long value) { return value + 1; }
FRAME long other_one(long value) { return value + 2; }
static decltype(&chosen_one) choose() { return sink == 0 ? chosen_one : other_one; }
long indirect(long value) __attribute__((ifunc("choose")));

static pid_t (*volatile ask_parent)() = getppid;
FRAME pid_t pid_of_parent() { return ask_parent(); }

// Each is one jump to another module.
FRAME void nap(useconds_t time) { usleep(time); }
FRAME void sort_two(int* pair, int (*compare)(const void*, const void*)) { std::qsort(pair, 2, sizeof *pair, compare); }
FRAME void release(void* memory) { std::free(memory); }

FRAME void wrappers() {
  nap(200'000);  // its slot is not bound yet
  for (int call = 0; call < 9; ++call) nap(0);
  usleep(200'000);
  int pair[2] = {2, 1};
  sort_two(pair, [](const void*, const void*) { return 1; });
  try {
    sort_two(pair, [](const void*, const void*) -> int { throw 7; });
  } catch (int thrown) {
    std::printf("%d %d\n", pair[0], thrown);
  }
  release(nullptr);
}

FRAME void names() {
  static const long one = 1;
  long (*volatile whole)(const long*) = checked;
  const long* volatile given = &one;
  for (int i = 0; i < 3; ++i) sink = whole(given) + whole(nullptr) + checked(given) + checked(given) + scaled(i, 7);
  for (int i = 0; i < 4; ++i) sink = indirect(i) + absorbed(i);
  sink = pid_of_parent() + other_one(0) + shop::Till::add(1) + shop::Till::add(2) +
         static_cast<long>(shop::Till::add(0.5));
}

FRAME void loads() {
  for (int round = 0; round < 2; ++round) {
    void* handle = dlopen(library, RTLD_NOW);
    const auto function = reinterpret_cast<void (*)()>(dlsym(handle, "library_function"));
    for (int call = 0; call < 5; ++call) function();
    dlclose(handle);
  }
}

FRAME void signals() {
  (void)std::signal(SIGURG, [](int) { sink = work(returns, 1) + 41; });
  (void)std::raise(SIGURG);
  std::printf("%ld\n", sink);
}

// For each number on its input it makes that many calls, and then says whether work() has its own first byte.
FRAME void serves() {
  const auto first_byte = [] { return *reinterpret_cast<const volatile unsigned char*>(work); };
  const unsigned char own = first_byte();
  char line[32];
  std::puts("ready");
  for (int request = 1; std::fflush(stdout) == 0 && std::fgets(line, sizeof line, stdin) != nullptr; ++request) {
    for (long calls = std::strtol(line, nullptr, 10); calls > 0; --calls) sink = work(returns, 1);
    std::printf("%d %s\n", request, first_byte() == own ? "intact" : "probed");
  }
}
}

int main(int argc, char** argv) {
  const std::pair<std::string_view, void (*)()> choices[] = {
      {"mixed", mixed}, {"spikes", spikes},   {"fibers", fibers}, {"names", names},
      {"loads", loads}, {"signals", signals}, {"serves", serves}, {"wrappers", wrappers}};
  library = argv[argc - 1];
  for (const auto& [name, run] : choices) {
    if (argc < 2 || name != argv[1]) continue;
    run();
    return 0;
  }
  return 2;
}
// NOLINTEND(misc-use-anonymous-namespace,clang-diagnostic-unknown-attributes,clang-diagnostic-unused-function)
