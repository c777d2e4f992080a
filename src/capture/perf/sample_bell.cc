#include "capture/perf/sample_bell.h"

#include <fcntl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <csignal>
#include <tuple>
#include <utility>

#include "support/failure.h"

namespace unspool::capture {
namespace {

constexpr int bell_signal = SIGURG;  // it does not queue, and is harmless where it is not blocked

}  // namespace

SampleBell::SampleBell() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, bell_signal);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  signals_ = Descriptor(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!signals_) throw Failure("cannot watch for signals: {}", error_text());
}

void SampleBell::clear() const {
  signalfd_siginfo signal = {};
  std::ignore = read(signals_.get(), &signal, sizeof signal);
}

void SampleBell::turn(bool on, std::span<const Descriptor> events) {
  constexpr size_t most_events = 512;  // more would keep the rings waiting for over a millisecond
  if (std::exchange(is_on_, on) == on || events.size() > most_events) return;
  const f_owner_ex owner = {F_OWNER_TID, gettid()};
  for (const Descriptor& event : events) {
    fcntl(event.get(), F_SETOWN_EX, &owner);
    fcntl(event.get(), F_SETSIG, bell_signal);
    fcntl(event.get(), F_SETFL, on ? O_ASYNC : 0);
  }
}

}  // namespace unspool::capture
