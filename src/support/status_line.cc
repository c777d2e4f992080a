#include "support/status_line.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <utility>

#include "support/file.h"

namespace unspool {

bool StatusLine::is_due() {
  const uint64_t now = now_ns();
  if (now - asked_at_ns_ < 250 * millisecond) return false;
  asked_at_ns_ = now;
  return tcgetpgrp(STDERR_FILENO) == getpgrp();
}

void StatusLine::show(std::string line) {
  winsize size = {};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 && line.size() >= size.ws_col) {
    line.resize(size.ws_col - 1);
  }
  // The cursor goes back to the margin, so that other output writes over the line.
  write_all(STDERR_FILENO, "\r" + line + "\033[K\r");
  visible_ = true;
}

void StatusLine::clear() {
  if (std::exchange(visible_, false)) write_all(STDERR_FILENO, "\r\033[K");
}

}  // namespace unspool
