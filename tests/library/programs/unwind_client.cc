// Prints what _Unwind_Backtrace() tells a callback, in a form that does not depend on where anything was loaded. It
// also throws, and cancels a thread.

#include <pthread.h>
#include <unistd.h>
#include <unwind.h>

#include <csignal>
#include <cstdio>

#include "machine.h"

extern "C" void call_without_table(void (*function)(int), int argument);
__asm__(".text; .p2align 2; call_without_table: " CALL_WITHOUT_TABLE);

namespace {

struct Cleanup {
  const char* text;
  ~Cleanup() { std::puts(text); }
};

#if defined(__x86_64__)
#define SAVED_REGISTER "r14"
constexpr int saved_register = 14;
#else
#define SAVED_REGISTER "x24"
constexpr int saved_register = 24;
#endif
constexpr uintptr_t marker = 0x1234'5678;

_Unwind_Reason_Code print_frame(_Unwind_Context* context, void* last_cfa) {
  int is_interrupted = 0;
  const uintptr_t pc = _Unwind_GetIPInfo(context, &is_interrupted);
  if (pc == 0) return std::puts("end") >= 0 ? _URC_NO_REASON : _URC_END_OF_STACK;
  uintptr_t& last = *static_cast<uintptr_t*>(last_cfa);
  const uintptr_t cfa = _Unwind_GetCFA(context);
  // A signal's frame is aligned, so its size varies.
  std::printf("+%lu %d interrupted %d, callee of %lu, handlers %d, marked %d\n", pc - _Unwind_GetRegionStart(context),
              pc == _Unwind_GetIP(context) ? 1 : 0, is_interrupted, last != 0 && is_interrupted == 0 ? cfa - last : 0,
              _Unwind_GetLanguageSpecificData(context) != nullptr ? 1 : 0,
              _Unwind_GetGR(context, saved_register) == marker ? 1 : 0);
  last = cfa;
  return _URC_NO_REASON;
}

void print_stack(int /*signal*/) {
  uintptr_t last_cfa = 0;
  std::printf("returned %d\n", _Unwind_Backtrace(print_frame, &last_cfa));
  std::printf("stopped %d\n", _Unwind_Backtrace([](_Unwind_Context*, void*) { return _URC_END_OF_STACK; }, nullptr));
}

void say_whether_whole(int /*unused*/) {
  int count = 0;
  const auto add = [](_Unwind_Context* /*context*/, void* counter) {
    ++*static_cast<int*>(counter);
    return _URC_NO_REASON;
  };
  _Unwind_Backtrace(add, &count);
  std::printf("without a table: %s\n", count > 4 ? "whole" : "cut");
}

[[gnu::noinline]] void with_register(uintptr_t value, void (*next)()) {
  register uintptr_t held __asm__(SAVED_REGISTER) = value;
  __asm__ volatile("" : "+r"(held));
  next();
  __asm__ volatile("" : "+r"(held));
}

[[gnu::noinline]] void walk_and_throw() {
  const Cleanup cleanup = {"unwound"};
  print_stack(0);
  (void)std::raise(SIGUSR1);
  throw 7;
}

void* wait_for_cancellation(void* /*unused*/) {
  const Cleanup cleanup = {"cancelled"};
  while (true) pause();
}

}  // namespace

int main() {
  (void)std::signal(SIGUSR1, print_stack);
  try {
    with_register(marker, [] { with_register(0, walk_and_throw); });
  } catch (int number) {
    std::printf("caught %d\n", number);
  }
  call_without_table(say_whether_whole, 0);
  pthread_t thread;
  pthread_create(&thread, nullptr, wait_for_cancellation, nullptr);
  pthread_cancel(thread);
  pthread_join(thread, nullptr);
}
