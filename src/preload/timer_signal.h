#pragma once

// The signal that the timers send is the one that glibc keeps for cancelling threads. sigaction(), sigprocmask(),
// sigfillset() and sigwait() all refuse it or leave it out, so a program can neither see it, take it nor block it,
// and every signal that a program can use stays its own.

#include <ucontext.h>

#include <csignal>
#include <cstdint>

#include "preload/protocol/ring.h"

namespace unspool::preload {

// It runs on the alternate stack, with all signals blocked.
using TimerHandler = void (*)(const siginfo_t& signal, ucontext_t* context);

// Whatever else arrives by that signal is passed on to the handler that was there.
void take_timer_signal(TimerHandler handler);

// glibc installs its own handler, which ignores timers, at the first pthread_cancel().
void retake_timer_signal();

// Gives it back to glibc if that had a handler, and otherwise has it ignored, since one may still be on its way.
void release_timer_signal();

// For the calling thread, which may have inherited it blocked.
void unblock_timer_signal();

// In the handler: whether one of the program's signals will be delivered as soon as it returns.
bool has_other_signal_pending(const ucontext_t* context);

// Around an exec: before Linux 5.13 a tracer's breakpoints outlast it, and their signal would end the new program.
void ignore_timer_signal();
void restore_timer_signal();

class BlockedTimerSignal {
 public:
  BlockedTimerSignal();
  BlockedTimerSignal(const BlockedTimerSignal&) = delete;
  BlockedTimerSignal& operator=(const BlockedTimerSignal&) = delete;
  ~BlockedTimerSignal();

 private:
  uint64_t earlier_mask_ = 0;
};

}  // namespace unspool::preload
