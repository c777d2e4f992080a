// Gives each thread an alternate signal stack while it has none of its own. The program does not see it: runtimes set
// up theirs only where they find none, and sanitizers unmap the one that they find.

#include <pthread.h>
#include <sys/resource.h>
#include <threads.h>

#include <algorithm>
#include <atomic>
#include <csignal>

#include "library/crash/alternate_stack.h"
#include "library/crash/signals.h"
#include "library/system.h"
#include "library/wrapped.h"

namespace unspool::library {
namespace {

constinit Wrapped<int(pthread_t*, const pthread_attr_t*, void* (*)(void*), void*)> next_create("pthread_create");
constinit Wrapped<int(thrd_t*, thrd_start_t, void*)> next_c11_create("thrd_create");
constinit Wrapped<int(const stack_t*, stack_t*)> next_sigaltstack("sigaltstack");

[[gnu::tls_model("initial-exec")]] constinit thread_local AlternateStack own_stack;

pthread_once_t key_once = PTHREAD_ONCE_INIT;
pthread_key_t exit_key;
bool has_key = false;

constinit std::atomic<uint64_t> mapped_bytes = 0;

uint64_t limit_of(int resource) {
  rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
  system_call(SYS_prlimit64, 0, resource, 0, address_of(&limit));
  return limit.rlim_cur;
}

void give_up(const AlternateStack& stack) {
  mapped_bytes -= stack.size;
  stack.unmap();
}

// Both limits count stacks, used or not, and nearly all of either is left to the program. A smaller stack would not do,
// since the program's own handlers run on it.
AlternateStack if_affordable(const AlternateStack& stack) {
  constexpr uint64_t share = 64;
  if (stack.empty()) return stack;
  const uint64_t total = mapped_bytes += stack.size;
  if (total <= std::min(limit_of(RLIMIT_AS), limit_of(RLIMIT_DATA)) / share) return stack;
  give_up(stack);
  return {};
}

void adopt(const AlternateStack& stack) {
  own_stack = stack;
  if (!stack.empty() && AlternateStack::current() == 0) stack.enable();
}

void release_stack(void* /*unused*/) {
  const AlternateStack stack = own_stack;
  own_stack = {};
  give_up(stack);
}

void create_key() { has_key = pthread_key_create(&exit_key, release_stack) == 0; }

// It travels at the bottom of the new stack, because free() would give the thread an arena.
template <class Result>
struct ThreadStart {
  Result (*function)(void*);
  void* argument;
  AlternateStack stack;
};

// It ends in a tail call, and so leaves no frame in the thread's stack.
template <class Result>
Result run_thread(void* data) {
  const auto* start = static_cast<const ThreadStart<Result>*>(data);
  Result (*const function)(void*) = start->function;
  void* const argument = start->argument;
  pthread_setspecific(exit_key, data);
  adopt(start->stack);
  return function(argument);
}

size_t stack_size_for(const pthread_attr_t* attributes) {
  size_t size = 0;
  if (attributes != nullptr) {
    pthread_attr_getstacksize(attributes, &size);
  } else if (pthread_attr_t defaults; pthread_attr_init(&defaults) == 0) {
    pthread_attr_getstacksize(&defaults, &size);
    pthread_attr_destroy(&defaults);
  }
  return size;
}

template <class Result, class Create>
int create_with_stack(const pthread_attr_t* attributes, Result (*function)(void*), void* argument, Create create) {
  pthread_once(&key_once, create_key);
  const AlternateStack stack =
      has_key ? if_affordable(AlternateStack::map(stack_size_for(attributes))) : AlternateStack{};
  if (!stack.empty()) {
    auto* start = reinterpret_cast<ThreadStart<Result>*>(stack.start);
    *start = {function, argument, stack};
    if (create(run_thread<Result>, start) == 0) return 0;
    give_up(stack);  // it may have taken the room that the thread needs
  }
  return create(function, argument);
}

[[gnu::constructor]] void start_main_thread() {
  const KeptErrno kept_errno;
  next_sigaltstack.find();
  adopt(if_affordable(AlternateStack::map_for_this_thread()));
}

}  // namespace
}  // namespace unspool::library

using namespace unspool::library;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved ones
#pragma GCC visibility push(default)
extern "C" {

int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*function)(void*),
                   void* argument) UNSPOOL_LIBC_NOEXCEPT {
  return create_with_stack(attributes, function, argument,
                           [&](auto first, void* data) { return next_create.find()(thread, attributes, first, data); });
}

int thrd_create(thrd_t* thread, thrd_start_t function, void* argument) {
  return create_with_stack(nullptr, function, argument,
                           [&](auto first, void* data) { return next_c11_create.find()(thread, first, data); });
}

int sigaltstack(const stack_t* stack, stack_t* before) UNSPOOL_LIBC_NOEXCEPT {
  const int result = next_sigaltstack.find()(stack, before);
  if (result != 0 || own_stack.empty()) return result;
  if (before != nullptr && address_of(before->ss_sp) == own_stack.start) {
    *before = {.ss_sp = nullptr, .ss_flags = SS_DISABLE, .ss_size = 0};
  }
  if (stack != nullptr && AlternateStack::current() == 0) own_stack.enable();
  return 0;
}

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
