#include "capture/sampler/timer_signal.h"

#include <atomic>
#include <csignal>
#include <ctime>

#include "capture/sampler/ring_writer.h"
#include "local/system.h"

namespace unspool::sampler {
namespace {

using local::address_of;
using local::system_call;

constexpr int timer_signal = 32;
constexpr uint64_t kernel_mask_size = 8;

struct KernelAction {
  uint64_t handler = 0;
  uint64_t flags = 0;
  uint64_t restorer = 0;
  uint64_t mask = 0;
};

constinit TickHandler tick_handler = nullptr;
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
  if (info->si_code != SI_TIMER) return pass_on(info, static_cast<ucontext_t*>(context));
  tick_handler(static_cast<ucontext_t*>(context), 1 + static_cast<uint32_t>(info->si_overrun));
}

// An action as libc would make it, with the way back from a handler that debuggers and unwinders know.
KernelAction blank_action() {
  const int borrowed = SIGRTMAX;
  const KernelAction original = exchange_action(borrowed, nullptr);
  const struct sigaction blank = {};
  sigaction(borrowed, &blank, nullptr);
  return exchange_action(borrowed, &original);
}

}  // namespace

void take_timer_signal(TickHandler handler) {
  tick_handler = handler;
  own_action = blank_action();
  own_action.handler = reinterpret_cast<uint64_t>(handle_signal);
  own_action.flags |= SA_SIGINFO | SA_RESTART;
  own_action.mask = UINT64_MAX;
  retake_timer_signal();
}

void retake_timer_signal() {
  if (tick_handler == nullptr) return;
  const KernelAction current = exchange_action(timer_signal, nullptr);
  if (current.handler == own_action.handler) return;
  displaced_handler = current.handler;
  KernelAction action = own_action;
  action.flags |= current.flags & SA_ONSTACK;  // Go's runtime adds it
  exchange_action(timer_signal, &action);
}

int start_thread_timer(uint64_t period_ns) {
  sigevent event = {};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = timer_signal;
  event._sigev_un._tid = static_cast<pid_t>(own_tid());
  int timer = -1;
  if (system_call(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, address_of(&event), address_of(&timer)) != 0) return -1;

  const uint64_t mask = uint64_t{1} << (timer_signal - 1);
  system_call(SYS_rt_sigprocmask, SIG_UNBLOCK, address_of(&mask), 0, kernel_mask_size);
  constexpr uint64_t second = 1'000'000'000;
  const timespec period = {static_cast<time_t>(period_ns / second), static_cast<long>(period_ns % second)};
  const itimerspec schedule = {period, period};
  system_call(SYS_timer_settime, timer, 0, address_of(&schedule));
  return timer;
}

void delete_thread_timer(int timer) { system_call(SYS_timer_delete, timer); }

}  // namespace unspool::sampler
