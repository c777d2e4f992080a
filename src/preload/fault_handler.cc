#include "preload/fault_handler.h"

#include <ucontext.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>

#include "library/system.h"
#include "library/wrapped.h"
#include "preload/mapping_records.h"
#include "preload/process.h"
#include "preload/python_frames.h"
#include "preload/ring_writer.h"

// Every sanitizer's runtime has it.
extern "C" [[gnu::weak, gnu::visibility("default")]] void __sanitizer_set_report_path(const char*);  // NOLINT: its name

namespace unspool::preload {
namespace {

using library::address_of;
using library::system_call;
using library::Wrapped;

using Action = struct sigaction;
using Handler = void (*)(int, siginfo_t*, void*);
using WrappedSigaction = Wrapped<int(int, const Action*, Action*)>;
using WrappedSignal = Wrapped<sighandler_t(int, sighandler_t)>;

constexpr std::array fault_signals = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS};
constexpr int restorer_flag = 0x04000000;  // SA_RESTORER, which libc may add

constinit WrappedSigaction next_sigaction("sigaction");
constinit WrappedSigaction libc_sigaction("__sigaction");  // other libraries replace only the usual name
constinit WrappedSignal next_signal("signal");
constinit WrappedSignal next_bsd_signal("bsd_signal");
constinit WrappedSignal next_ssignal("ssignal");
constinit WrappedSignal next_sysv_signal("sysv_signal");
constinit WrappedSignal next_iso_signal("__sysv_signal");
constinit WrappedSignal next_sigset("sigset");

constinit std::atomic<uint32_t> watched_pid = 0;  // 0 if nothing is installed
constinit std::atomic<bool> is_crashing = false;
constinit int stack_flag = 0;

// The wrappers must be async-signal-safe from their first call.
[[gnu::constructor(102)]] void find_signal_functions() {
  next_sigaction.find();
  libc_sigaction.find();
  for (WrappedSignal* next :
       {&next_signal, &next_bsd_signal, &next_ssignal, &next_sysv_signal, &next_iso_signal, &next_sigset})
    next->find();
}

void handle_fault(int signal, siginfo_t* info, ucontext_t* context, int programs_flags);

// The kernel keeps the mask and flags that the program gave with the default action. Which stand-in is installed tells
// the program's values of the flags that it changes. So no memory holds them, which the child of a vfork() would share.
constexpr int changed_flags = SA_SIGINFO | SA_ONSTACK | restorer_flag;

struct StandIn {
  int programs_flags;
  Handler handler;
};

template <int flags>
constexpr StandIn stand_in_for = {flags, [](int signal, siginfo_t* info, void* context) {
                                    handle_fault(signal, info, static_cast<ucontext_t*>(context), flags);
                                  }};

constexpr std::array stand_ins = {stand_in_for<0>,
                                  stand_in_for<SA_SIGINFO>,
                                  stand_in_for<SA_ONSTACK>,
                                  stand_in_for<SA_SIGINFO | SA_ONSTACK>,
                                  stand_in_for<restorer_flag>,
                                  stand_in_for<restorer_flag | SA_SIGINFO>,
                                  stand_in_for<restorer_flag | SA_ONSTACK>,
                                  stand_in_for<changed_flags>};

const StandIn* find_stand_in(sighandler_t handler) {
  for (const StandIn& stand_in : stand_ins) {
    if (reinterpret_cast<uint64_t>(stand_in.handler) == reinterpret_cast<uint64_t>(handler)) return &stand_in;
  }
  return nullptr;
}

void make_default(Action& action, int programs_flags) {
  action.sa_handler = SIG_DFL;
  action.sa_flags = (action.sa_flags & ~changed_flags) | programs_flags;
  if ((programs_flags & restorer_flag) == 0) action.sa_restorer = nullptr;
}

// False, with no change, unless it is a stand-in's.
bool hide_stand_in(Action& action) {
  const StandIn* stand_in = find_stand_in(action.sa_handler);
  if (stand_in != nullptr) make_default(action, stand_in->programs_flags);
  return stand_in != nullptr;
}

void replace_default(int signal) {
  if (watched_pid == 0 || std::ranges::find(fault_signals, signal) == fault_signals.end()) return;
  Action action = {};
  if (libc_sigaction.find()(signal, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) return;
  action.sa_sigaction =
      std::ranges::find(stand_ins, action.sa_flags & changed_flags, &StandIn::programs_flags)->handler;
  action.sa_flags = (action.sa_flags & ~SA_ONSTACK) | SA_SIGINFO | stack_flag;
  Action displaced = {};
  // Another thread may have set an action since it was read.
  if (libc_sigaction.find()(signal, &action, &displaced) == 0 && displaced.sa_handler != SIG_DFL)
    libc_sigaction.find()(signal, &displaced, nullptr);
}

// An overflow in the handler would change the signal and the core.
bool has_room(const ucontext_t* context) {
  constexpr uint64_t needed = 12 << 10;
  constexpr uint64_t smallest_page = 4 << 10;
  const uint64_t frame = address_of(__builtin_frame_address(0));
  if (const uint64_t room = frame - address_of(context->uc_stack.ss_sp); room < context->uc_stack.ss_size)
    return room >= needed;
  for (uint64_t depth = smallest_page; depth <= needed; depth += smallest_page) {
    if (!library::is_readable(frame - depth)) return false;
  }
  return true;
}

[[gnu::noinline]] void write_crash(int signal, const siginfo_t& info, const ucontext_t* context) {
  report_thread_name();
  RecordWriter writer(RecordKind::crash);
  if (!writer) return;
  auto* crash = writer.payload<CrashRecord>();
  *crash = {signal, info.si_code, address_of(info.si_addr)};
  Frames frames = {reinterpret_cast<uint64_t*>(crash + 1)};
  writer.record().ending = add_frames(context, frames);
  // A pc that could not be fetched is in no code.
  const bool is_wild =
      frames.count > 0 && info.si_code > 0 && signal == SIGSEGV && (frames.words[0] & address_mask) == crash->address;
  if (record_mappings_of(std::span(frames.words, frames.count).subspan(is_wild ? 1 : 0)))
    writer.publish(add_python_frames(writer, sizeof *crash + frames.count * sizeof(uint64_t)));
}

void handle_fault(int signal, siginfo_t* info, ucontext_t* context, int programs_flags) {
  constexpr uint64_t all_signals = UINT64_MAX;
  constexpr timespec wait_for_first = {2, 0};
  system_call(SYS_rt_sigprocmask, SIG_SETMASK, address_of(&all_signals), 0, sizeof all_signals);
  // The child of a vfork() or of a raw fork is unknown to the recorder.
  if (own_pid() == watched_pid) {
    if (is_crashing.exchange(true)) {
      system_call(SYS_nanosleep, address_of(&wait_for_first));  // the first thread's signal ends the process
    } else if (has_room(context)) {
      write_crash(signal, *info, context);
    }
  }

  Action action = {};
  libc_sigaction.find()(signal, nullptr, &action);
  make_default(action, programs_flags);
  if (libc_sigaction.find()(signal, &action, nullptr) != 0) {
    sigaddset(&context->uc_sigmask, signal);  // the kernel ends a process that faults with the signal blocked
    return;
  }
  // It arrives on the return, in the interrupted context. A return alone would not repeat a trap, or a signal that was
  // sent with a fault's code.
  sigdelset(&context->uc_sigmask, signal);
  if (system_call(SYS_rt_tgsigqueueinfo, own_pid(), own_tid(), signal, address_of(info)) != 0)
    system_call(SYS_tgkill, own_pid(), own_tid(), signal);
}

int exchange_action(WrappedSigaction& next, int signal, const Action* wanted, Action* old) {
  const int result = next.find()(signal, wanted, old);
  if (result != 0) return result;
  if (old != nullptr) hide_stand_in(*old);
  if (wanted != nullptr) replace_default(signal);
  return 0;
}

sighandler_t exchange_handler(WrappedSignal& next, int signal, sighandler_t wanted) {
  const sighandler_t old = next.find()(signal, wanted);
  if (old != SIG_ERR && wanted == SIG_DFL) replace_default(signal);
  return find_stand_in(old) != nullptr ? SIG_DFL : old;
}

}  // namespace

void watch_faults(bool has_signal_stacks) {
  if (has_go_code() || __sanitizer_set_report_path != nullptr) return;
  stack_flag = has_signal_stacks ? SA_ONSTACK : 0;
  watched_pid = own_pid();
  std::ranges::for_each(fault_signals, replace_default);
}

// The first process of a pid namespace ignores signals that have the default action, so it must have no stand-in.
void watch_faults_after_fork(bool is_recorded) {
  if (watched_pid == 0) return;
  is_crashing = false;
  if (!is_recorded) return stop_watching_faults();
  watched_pid = own_pid();
}

void stop_watching_faults() {
  if (watched_pid.exchange(0) == 0) return;
  for (const int signal : fault_signals) {
    if (Action action = {}; libc_sigaction.find()(signal, nullptr, &action) == 0 && hide_stand_in(action))
      libc_sigaction.find()(signal, &action, nullptr);
  }
}

// Each has its symbol from a label, so that it does not clash with libc's declaration.
#define UNSPOOL_WRAP_SIGACTION(name, next)                                                      \
  int wrap_##next(int signal, const struct sigaction* wanted, struct sigaction* old) asm(name); \
  int wrap_##next(int signal, const struct sigaction* wanted, struct sigaction* old) {          \
    return exchange_action(next, signal, wanted, old);                                          \
  }
#define UNSPOOL_WRAP_SIGNAL(name, next)                                \
  sighandler_t wrap_##next(int signal, sighandler_t wanted) asm(name); \
  sighandler_t wrap_##next(int signal, sighandler_t wanted) { return exchange_handler(next, signal, wanted); }

#pragma GCC visibility push(default)
UNSPOOL_WRAP_SIGACTION("sigaction", next_sigaction)
UNSPOOL_WRAP_SIGACTION("__sigaction", libc_sigaction)
UNSPOOL_WRAP_SIGNAL("signal", next_signal)
UNSPOOL_WRAP_SIGNAL("bsd_signal", next_bsd_signal)
UNSPOOL_WRAP_SIGNAL("ssignal", next_ssignal)
UNSPOOL_WRAP_SIGNAL("sysv_signal", next_sysv_signal)
UNSPOOL_WRAP_SIGNAL("__sysv_signal", next_iso_signal)
UNSPOOL_WRAP_SIGNAL("sigset", next_sigset)
#pragma GCC visibility pop

}  // namespace unspool::preload
