#include "library/crash/output.h"

#include <poll.h>
#include <sys/stat.h>

#include "library/crash/deadline.h"
#include "library/crash/signals.h"
#include "library/system.h"

namespace unspool::library {
namespace {

constexpr int longest_stall_ms = 5000;

// A failed write raises one of the first two. The third would stop a background job, and is not sent while blocked.
constexpr SignalSet raised_by_writes = signal_bit(SIGPIPE) | signal_bit(SIGXFSZ) | signal_bit(SIGTTOU);

SignalSet pending_signals() {
  SignalSet pending = 0;
  system_call(SYS_rt_sigpending, address_of(&pending), sizeof pending);
  return pending;
}

void discard_pending(SignalSet signals) {
  const timespec no_wait = {};
  system_call(SYS_rt_sigtimedwait, address_of(&signals), 0, address_of(&no_wait), sizeof signals);
}

}  // namespace

[[gnu::noinline]] Destination Destination::of(int fd) {
  struct stat status = {};
  if (system_call(SYS_fstat, fd, address_of(&status)) != 0) return {};
  return {fd, status.st_dev, status.st_ino};
}

int Output::write_all(const char* bytes, uint64_t size) const {
  const Deadline deadline(longest_stall_ms);
  while (size > 0) {
    timespec left;
    if (!deadline.time_left(left)) return ETIMEDOUT;
    pollfd request = {destination_.fd, POLLOUT, 0};
    if (!destination_.is_open()) return EBADF;
    const int64_t ready = system_call(SYS_ppoll, address_of(&request), 1, address_of(&left));
    if (ready == 0 || ready == -EINTR) continue;
    if (Destination::of(destination_.fd) != destination_) return EBADF;
    const int64_t written = system_call(SYS_write, destination_.fd, address_of(bytes), size);
    if (written == -EINTR || written == -EAGAIN) continue;
    if (written < 0) return static_cast<int>(-written);
    bytes += written;
    size -= written;
  }
  return 0;
}

void Output::write(Line& line) {
  const uint64_t size = line.finish();
  if (error_ != 0) return;
  const SignalSet mask = change_signal_mask(SIG_BLOCK, raised_by_writes);
  const SignalSet already_pending = pending_signals();
  error_ = write_all(line.bytes(), size);
  if (error_ == EPIPE) discard_pending(signal_bit(SIGPIPE) & ~already_pending);
  if (error_ == EFBIG) discard_pending(signal_bit(SIGXFSZ) & ~already_pending);
  change_signal_mask(SIG_SETMASK, mask);
}

}  // namespace unspool::library
