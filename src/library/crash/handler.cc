#include "library/crash/handler.h"

#include <ucontext.h>
#include <unspool/unspool.h>

#include <atomic>
#include <cstddef>

#include "library/crash/alternate_stack.h"
#include "library/crash/deadline.h"
#include "library/crash/report.h"
#include "library/crash/signals.h"
#include "library/system.h"

// Calls function(data) with `top` as its stack pointer.
extern "C" [[gnu::visibility("hidden")]] void unspool_local_call_on_stack(void* data, void (*function)(void*),
                                                                          void* top);

namespace unspool::library {
namespace {

struct EarlierAction {
  std::atomic<void (*)(int)> handler;
  std::atomic<int> flags;
  std::atomic<SignalSet> mask;
};

constinit EarlierAction earlier_actions[SIGSYS + 1] = {};

// A crash that reads these while they are replaced finds that they describe no open file, and writes nothing.
constinit std::atomic<int> report_fd = -1;
constinit std::atomic<uint64_t> report_device = 0;
constinit std::atomic<uint64_t> report_inode = 0;

constinit std::atomic<uint32_t> is_installed = 0;
constinit std::atomic<uint32_t> reporting_thread = 0;

// Threads report one at a time. False if the turn does not come in time.
bool take_turn() {
  constexpr int longest_wait_ms = 20'000;
  const auto self = static_cast<uint32_t>(system_call(SYS_gettid));
  const Deadline deadline(longest_wait_ms);
  for (;;) {
    uint32_t owner = reporting_thread.load();
    // After a fork, the owner is a thread of another process.
    const bool is_free =
        owner == 0 || owner == self || system_call(SYS_tgkill, system_call(SYS_getpid), owner, 0) == -ESRCH;
    if (is_free && reporting_thread.compare_exchange_strong(owner, self)) return true;
    if (!is_free && !deadline.wait(reporting_thread, owner)) return false;
  }
}

void end_turn() {
  reporting_thread.store(0);
  wake_waiters(reporting_thread);
}

struct Crash {
  const siginfo_t& signal;
  const void* ucontext;
};

void write_report(void* data) {
  const Crash& crash = *static_cast<const Crash*>(data);
  write_crash_report({report_fd, report_device, report_inode}, crash.signal, crash.ucontext);
}

// The stack that the signal came on may be nearly full, as when a handler on a small alternate stack calls abort().
// Only the thread whose turn it is may call this.
void report_on_own_stack(Crash crash) {
  alignas(16) constinit static std::byte stack[32 << 10] = {};
  // A handler that passes a signal on to ours may leave others unblocked, and their frames would overwrite its own.
  const SignalSet mask = change_signal_mask(SIG_BLOCK, ~SignalSet{0});
  unspool_local_call_on_stack(&crash, write_report, stack + sizeof stack);
  change_signal_mask(SIG_SETMASK, mask);
}

// Whether the interrupted instruction raises the signal again when it is resumed. That is preferred to sending it,
// since the kernel then logs the fault. But another thread may have mapped the address during the report.
bool recurs(const siginfo_t& signal) {
  switch (signal.si_signo) {
    case SIGSEGV:
      return (signal.si_code == SEGV_MAPERR && !is_readable(address_of(signal.si_addr))) ||
             signal.si_code == SEGV_ACCERR;
    case SIGBUS: return signal.si_code >= BUS_ADRALN && signal.si_code <= BUS_OBJERR;
    default: return false;
  }
}

// The signal comes again once the handler has returned, so a core has the registers and the siginfo of the fault.
[[gnu::noinline]] void take_default_action(int number, const siginfo_t& signal, ucontext_t* context) {
  const uint64_t default_action[4] = {};  // in the kernel's layout
  system_call(SYS_rt_sigaction, number, address_of(default_action), 0, sizeof(SignalSet));
  if (recurs(signal)) return;
  // sigsuspend() and ppoll() restore a mask that may block it.
  if (context != nullptr) {
    const SignalSet mask = word_at(address_of(&context->uc_sigmask)) & ~signal_bit(number);
    std::memcpy(&context->uc_sigmask, &mask, sizeof mask);
  }
  const int64_t process = system_call(SYS_getpid);
  const int64_t thread = system_call(SYS_gettid);
  if (system_call(SYS_rt_tgsigqueueinfo, process, thread, number, address_of(&signal)) != 0) {
    system_call(SYS_tgkill, process, thread, number);
  }
}

// Whether the kernel has forced the signal after its instruction, as for x86's int3 and for a seccomp filter.
bool is_past_trap(const siginfo_t& signal) {
  switch (signal.si_signo) {
    case SIGTRAP: return signal.si_code == SI_KERNEL || signal.si_code == TRAP_TRACE;
    case SIGSYS: return signal.si_code > 0;
    default: return false;
  }
}

// For the first process of a pid namespace, the kernel discards a signal with the default action unless it has forced
// that signal itself. So one that was sent has no effect, and a trap cannot be raised again: the process then exits
// with the status that shells and container runtimes give for the signal.
void take_default_action_of_init(int number, const siginfo_t& signal, ucontext_t* context) {
  if (is_past_trap(signal)) system_call(SYS_exit_group, 128 + number);
  const bool was_sent = signal.si_code <= 0 && signal.si_code != unknown_signal_code;
  if (!was_sent) take_default_action(number, signal, context);
}

// signal() puts a handler back without SA_SIGINFO, and a later handler may pass on only the number.
[[gnu::noinline]] bool has_details(int number, const siginfo_t* signal) {
  uint64_t action[4] = {};  // in the kernel's layout
  system_call(SYS_rt_sigaction, number, 0, address_of(action), sizeof(SignalSet));
  return (action[1] & SA_SIGINFO) != 0 && is_readable(address_of(signal)) && signal->si_signo == number;
}

void on_crash(int number, siginfo_t* signal, void* ucontext) {
  siginfo_t bare = {};
  if (!has_details(number, signal)) {
    bare.si_signo = number;
    bare.si_code = unknown_signal_code;
    signal = &bare;
    ucontext = nullptr;
  }
  auto* context = static_cast<ucontext_t*>(ucontext);
  const bool has_turn = take_turn();
  if (has_turn) report_on_own_stack({*signal, context});

  EarlierAction& earlier = earlier_actions[number];
  const int flags = earlier.flags;
  const auto handler = (flags & SA_RESETHAND) != 0 ? earlier.handler.exchange(SIG_DFL) : earlier.handler.load();
  // The turn is kept where the process is sure to end, so that no other report is begun and then cut off.
  if (handler == SIG_DFL && (system_call(SYS_getpid) != 1 || recurs(*signal)))
    return take_default_action(number, *signal, context);
  if (has_turn) end_turn();
  if (handler == SIG_DFL) return take_default_action_of_init(number, *signal, context);

  // The mask that the kernel would have given that handler.
  const SignalSet interrupted_mask = context != nullptr ? word_at(address_of(&context->uc_sigmask)) : 0;
  change_signal_mask(SIG_SETMASK,
                     interrupted_mask | earlier.mask | ((flags & SA_NODEFER) != 0 ? 0 : signal_bit(number)));
  // As from the kernel, a handler gets all three arguments whatever its flags.
  reinterpret_cast<SignalHandler*>(reinterpret_cast<uintptr_t>(handler))(number, signal, ucontext);
}

void install_over(int number, const struct sigaction& current, Sigaction* set_action) {
  EarlierAction& earlier = earlier_actions[number];
  earlier.flags = current.sa_flags;
  earlier.mask = word_at(address_of(&current.sa_mask));
  earlier.handler = current.sa_handler;
  struct sigaction action = exclusive_action(on_crash);
  if (current.sa_handler != SIG_DFL && (current.sa_flags & SA_RESTART) == 0) action.sa_flags &= ~SA_RESTART;
  // The program's alternate stack may be too small for any signal, and abort() has room where it is.
  if (number == SIGABRT && current.sa_handler == SIG_DFL) action.sa_flags &= ~SA_ONSTACK;
  struct sigaction replaced = {};
  // A handler that another thread has installed in between stays.
  if (set_action(number, &action, &replaced) == 0 && replaced.sa_handler != current.sa_handler) {
    set_action(number, &replaced, nullptr);
  }
}

}  // namespace

bool set_crash_destination(int fd) {
  const Destination destination = Destination::of(fd);
  if (!destination.is_open()) return false;
  report_device = destination.device;
  report_inode = destination.inode;
  report_fd = fd;
  return true;
}

void replace_default_action(int number, Sigaction* set_action) {
  for (const int crash_signal : crash_signals) {
    if (number != crash_signal) continue;
    struct sigaction current = {};
    if (set_action(number, nullptr, &current) == 0 && current.sa_handler == SIG_DFL) {
      install_over(number, current, set_action);
    }
  }
}

bool is_crash_handler(void (*handler)(int)) {
  return reinterpret_cast<void*>(handler) == reinterpret_cast<void*>(on_crash);
}

struct sigaction earlier_action(int number) {
  const EarlierAction& earlier = earlier_actions[number];
  const SignalSet mask = earlier.mask;
  struct sigaction action = {};
  action.sa_handler = earlier.handler;
  action.sa_flags = earlier.flags;
  std::memcpy(&action.sa_mask, &mask, sizeof mask);
  return action;
}

}  // namespace unspool::library

extern "C" int unspool_install_crash_handler(int fd) {
  using namespace unspool::library;
  const KeptErrno kept_errno;
  if (!set_crash_destination(fd)) return EBADF;
  // Only once: a later handler may pass signals on to this one, and the two would then call each other for ever.
  if (is_installed.exchange(1) == 0) {
    for (const int number : crash_signals) {
      struct sigaction current = {};
      if (sigaction(number, nullptr, &current) == 0 && current.sa_handler != SIG_IGN) {
        install_over(number, current, sigaction);
      }
    }
  }
  if (AlternateStack::current() != 0) return 0;
  const AlternateStack stack = AlternateStack::map_for_this_thread();
  if (stack.empty()) return ENOMEM;
  stack.enable();
  return 0;
}
