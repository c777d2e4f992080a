// The crash handler stands in for the default action only, and the program sees the default there. Rust installs its
// own handler only over the default, and a JVM or Go would pass faults on to any other that it finds.

#include <unistd.h>

#include <csignal>

#include "library/crash/handler.h"
#include "library/crash/signals.h"
#include "library/wrapped.h"

namespace unspool::library {
namespace {

using Handler = void (*)(int);
using Signal = Handler(int, Handler);

constinit Wrapped<Sigaction> next_sigaction("sigaction");
constinit Wrapped<Signal> next_signal("signal");
constinit Wrapped<Signal> next_sysv_signal("__sysv_signal");  // signal() in strict ISO C, with glibc

constinit std::atomic<bool> is_active = false;

void stand_in_for_default(int number) {
  const KeptErrno kept_errno;
  if (is_active) replace_default_action(number, next_sigaction.find());
}

Handler set_handler(Signal* next, int number, Handler handler) {
  const Handler before = next(number, handler);
  if (handler == SIG_DFL) stand_in_for_default(number);
  return is_crash_handler(before) ? SIG_DFL : before;
}

[[gnu::constructor]] void start() {
  const KeptErrno kept_errno;
  next_sigaction.find();
  next_signal.find();
#ifdef __GLIBC__
  next_sysv_signal.find();
#endif
  is_active = set_crash_destination(STDERR_FILENO);
  for (const int number : crash_signals) stand_in_for_default(number);
}

}  // namespace
}  // namespace unspool::library

using namespace unspool::library;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved ones
#pragma GCC visibility push(default)
extern "C" {

int sigaction(int number, const struct sigaction* action, struct sigaction* before) UNSPOOL_LIBC_NOEXCEPT {
  const bool sets_default = action != nullptr && action->sa_handler == SIG_DFL;
  const int result = next_sigaction.find()(number, action, before);
  if (result != 0) return result;
  if (before != nullptr && number <= SIGSYS && is_crash_handler(before->sa_handler)) *before = earlier_action(number);
  if (sets_default) stand_in_for_default(number);
  return 0;
}

Handler signal(int number, Handler handler) UNSPOOL_LIBC_NOEXCEPT {
  return set_handler(next_signal.find(), number, handler);
}

Handler __sysv_signal(int number, Handler handler) UNSPOOL_LIBC_NOEXCEPT {
  return set_handler(next_sysv_signal.find(), number, handler);
}

// AddressSanitizer's shared runtime otherwise refuses to start after a preloaded library.
const char* __asan_default_options() { return "verify_asan_link_order=0"; }

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
