#pragma once

// A precise timer on the calling thread's CPU time, which expires at random points of it, one in each stride.
//
// The kernel checks its own CPU timers only at the scheduler's tick, with which a program that runs by the clock is in
// step. So a timer on the monotonic clock is set to the CPU time that is left, and set again if the thread has not run
// all of that time. Its signal could interrupt a system call, so it is paused around the calls that would notice. The
// kernel's CPU timer, whose signal never interrupts one, serves whenever the monotonic timer is off.

#include <ucontext.h>

#include <csignal>
#include <cstdint>

namespace unspool::preload {

// False if the kernel refuses.
bool start_cpu_timer(uint64_t period_ns, uint64_t periods_per_stride);
void stop_cpu_timer();

// Those of all threads. None can be started afterwards.
void delete_all_cpu_timers();

// Around a call that a signal could make fail or cut short, with the caller's frame. They are async-signal-safe and
// keep errno, and a longjmp may skip the second. A point that has passed meanwhile expires inside the second.
void pause_cpu_timer(const void* frame);
void resume_cpu_timer(const void* frame);

struct Expiry {
  uint64_t periods = 0;
  bool is_at_tick = false;  // of the scheduler
};

using ExpiryHandler = void (*)(const ucontext_t* context, Expiry expiry);

// For the signal of either timer. With no `handler`, what has expired is left for a later signal.
void serve_cpu_timer(const siginfo_t& signal, ucontext_t* context, ExpiryHandler handler);

}  // namespace unspool::preload
