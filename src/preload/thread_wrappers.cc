// Gives each new thread its timer.

#include <pthread.h>
#include <threads.h>

#include "library/wrapped.h"
#include "preload/process.h"
#include "preload/ring_writer.h"
#include "preload/sampling.h"
#include "preload/signal_stack.h"
#include "preload/timer_signal.h"

namespace unspool::preload {
namespace {

using library::Wrapped;

constinit Wrapped<int(pthread_t*, const pthread_attr_t*, void* (*)(void*), void*)> next_create("pthread_create");
constinit Wrapped<int(thrd_t*, thrd_start_t, void*)> next_c11_create("thrd_create");
constinit Wrapped<int(pthread_t)> next_cancel("pthread_cancel");

// It travels in the thread's signal stack, because free() would give an arena to a thread that may never have needed
// one.
template <class Result>
struct ThreadStart {
  Result (*function)(void*);
  void* argument;
};

template <class Result>
Result run_thread(void* signal_stack) {
  const ThreadStart<Result> start = *static_cast<ThreadStart<Result>*>(signal_stack);
  start_thread(signal_stack);
  return start.function(start.argument);
}

template <class Result, class Create>
int create_sampled(Result (*function)(void*), void* argument, Create create) {
  start_process();
  Ring* ring = open_ring();
  void* signal_stack = ring != nullptr ? map_signal_stack() : nullptr;
  if (signal_stack != nullptr) {
    *static_cast<ThreadStart<Result>*>(signal_stack) = {function, argument};
    if (create(run_thread<Result>, signal_stack) == 0) return 0;
    unmap_signal_stack(signal_stack);  // it may have taken the room that the thread needs
  }
  const int error = create(function, argument);
  if (error == 0 && ring != nullptr) ++ring->threads_without_timer;
  return error;
}

}  // namespace
}  // namespace unspool::preload

using namespace unspool::preload;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved ones
#pragma GCC visibility push(default)
extern "C" {

int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*function)(void*),
                   void* argument) noexcept {
  return create_sampled(function, argument,
                        [&](auto first, void* data) { return next_create.find()(thread, attributes, first, data); });
}

int thrd_create(thrd_t* thread, thrd_start_t function, void* argument) {
  return create_sampled(function, argument,
                        [&](auto first, void* data) { return next_c11_create.find()(thread, first, data); });
}

int pthread_cancel(pthread_t thread) {
  const int error = next_cancel.find()(thread);
  retake_timer_signal();
  return error;
}

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
