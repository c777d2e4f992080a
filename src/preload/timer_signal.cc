#include "preload/timer_signal.h"

#include <atomic>
#include <bit>

#include "library/system.h"
#include "preload/ring_writer.h"

// A sanitizer replaces sigaction(), and has not started when the sampler does.
extern "C" int __sigaction(int signal, const struct sigaction* action, struct sigaction* old);  // NOLINT: libc's name

namespace unspool::preload {
namespace {

using library::address_of;
using library::system_call;

constexpr uint64_t timer_signal_mask = uint64_t{1} << (timer_signal - 1);
constexpr uint64_t kernel_mask_size = 8;

struct KernelAction {
  uint64_t handler = 0;
  uint64_t flags = 0;
  uint64_t restorer = 0;
  uint64_t mask = 0;
};

constinit TimerHandler timer_handler = nullptr;
constinit std::atomic<bool> is_released = false;
constinit KernelAction own_action;
constinit std::atomic<uint64_t> displaced_handler = 0;

KernelAction exchange_action(int signal, const KernelAction* action) {
  KernelAction old;
  system_call(SYS_rt_sigaction, signal, address_of(action), address_of(&old), kernel_mask_size);
  return old;
}

void pass_on(siginfo_t* info, ucontext_t* context) {
  const uint64_t handler = displaced_handler;
  if (handler == reinterpret_cast<uint64_t>(SIG_IGN)) return;
  if (handler == reinterpret_cast<uint64_t>(SIG_DFL)) {
    const KernelAction fatal;
    exchange_action(timer_signal, &fatal);
    system_call(SYS_tgkill, own_pid(), own_tid(), timer_signal);
    return;
  }
  // Cancellation does not return, so the thread's clean-up needs its own mask back now.
  system_call(SYS_rt_sigprocmask, SIG_SETMASK, address_of(&context->uc_sigmask), 0, kernel_mask_size);
  reinterpret_cast<void (*)(int, siginfo_t*, void*)>(handler)(timer_signal, info, context);
}

void handle_signal(int /*signal*/, siginfo_t* info, void* context) {
  if (info->si_code != SI_TIMER && info->si_code != POLL_IN) return pass_on(info, static_cast<ucontext_t*>(context));
  timer_handler(*info, static_cast<ucontext_t*>(context));
}

// An action as libc would make it, with the way back from a handler that debuggers and unwinders know.
KernelAction blank_action() {
  const int borrowed = SIGRTMAX;
  const KernelAction original = exchange_action(borrowed, nullptr);
  const struct sigaction blank = {};
  __sigaction(borrowed, &blank, nullptr);
  return exchange_action(borrowed, &original);
}

}  // namespace

void take_timer_signal(TimerHandler handler) {
  timer_handler = handler;
  own_action = blank_action();
  own_action.handler = reinterpret_cast<uint64_t>(handle_signal);
  own_action.flags |= SA_SIGINFO | SA_RESTART | SA_ONSTACK;
  own_action.mask = UINT64_MAX;
  retake_timer_signal();
}

void retake_timer_signal() {
  if (timer_handler == nullptr || is_released) return;
  const KernelAction current = exchange_action(timer_signal, nullptr);
  if (current.handler == own_action.handler) return;
  displaced_handler = current.handler;
  exchange_action(timer_signal, &own_action);
}

void release_timer_signal() {
  if (timer_handler == nullptr) return;
  is_released = true;
  const uint64_t handler = displaced_handler;
  if (handler == reinterpret_cast<uint64_t>(SIG_DFL)) return ignore_timer_signal();
  const KernelAction glibcs = {handler, own_action.flags & ~uint64_t{SA_ONSTACK}, own_action.restorer};
  exchange_action(timer_signal, &glibcs);
}

void ignore_timer_signal() {
  const KernelAction ignored = {reinterpret_cast<uint64_t>(SIG_IGN)};
  exchange_action(timer_signal, &ignored);
}

void restore_timer_signal() { exchange_action(timer_signal, &own_action); }

void unblock_timer_signal() {
  system_call(SYS_rt_sigprocmask, SIG_UNBLOCK, address_of(&timer_signal_mask), 0, kernel_mask_size);
}

bool has_other_signal_pending(const ucontext_t* context) {
  uint64_t pending = 0;
  system_call(SYS_rt_sigpending, address_of(&pending), kernel_mask_size);
  pending &= ~(context->uc_sigmask.__val[0] | timer_signal_mask);
  for (; pending != 0; pending &= pending - 1) {
    const uint64_t handler = exchange_action(std::countr_zero(pending) + 1, nullptr).handler;
    if (handler != reinterpret_cast<uint64_t>(SIG_DFL) && handler != reinterpret_cast<uint64_t>(SIG_IGN)) return true;
  }
  return false;
}

BlockedTimerSignal::BlockedTimerSignal() {
  system_call(SYS_rt_sigprocmask, SIG_BLOCK, address_of(&timer_signal_mask), address_of(&earlier_mask_),
              kernel_mask_size);
}

BlockedTimerSignal::~BlockedTimerSignal() {
  system_call(SYS_rt_sigprocmask, SIG_SETMASK, address_of(&earlier_mask_), 0, kernel_mask_size);
}

}  // namespace unspool::preload
