#pragma once

// The signal that the timers send is the one that glibc keeps for cancelling threads. sigaction(), sigprocmask(),
// sigfillset() and sigwait() all refuse it or leave it out, so a program can neither see it, take it nor block it,
// and every signal that a program can use stays its own.

#include <ucontext.h>

#include <cstdint>

namespace unspool::sampler {

// It runs with all signals blocked.
using TickHandler = void (*)(const ucontext_t* context, uint32_t periods);

// Whatever else arrives by that signal is passed on to the handler that was there.
void take_timer_signal(TickHandler handler);

// glibc installs its own handler, which ignores timers, at the first pthread_cancel().
void retake_timer_signal();

// A timer on the calling thread's CPU time. Negative if the kernel refuses.
int start_thread_timer(uint64_t period_ns);
void delete_thread_timer(int timer);

}  // namespace unspool::sampler
