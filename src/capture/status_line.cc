#include "capture/status_line.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <string>

#include "support/clock.h"
#include "support/file.h"

namespace unspool::capture {

StatusLine::~StatusLine() {
  if (visible_) write_all(STDERR_FILENO, "\r\033[K");
}

void StatusLine::update(uint64_t elapsed_ns, const Tally& tally) {
  if (elapsed_ns - drawn_at_ns_ < 250 * millisecond) return;
  drawn_at_ns_ = elapsed_ns;
  if (tcgetpgrp(STDERR_FILENO) != getpgrp()) return;

  std::string line =
      fmt::format("unspool: {:.1f} s, {} samples", static_cast<double>(elapsed_ns) / second, tally.samples);
  if (tally.samples > 0) line += fmt::format(", {}% complete", tally.complete * 100 / tally.samples);
  if (tally.lost > 0) line += fmt::format(", {} lost", tally.lost);
  line += "; Ctrl-C stops";
  winsize size = {};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 && line.size() >= size.ws_col) {
    line.resize(size.ws_col - 1);
  }
  // The cursor goes back to the margin, so that the command's own output writes over the line.
  write_all(STDERR_FILENO, "\r" + line + "\033[K\r");
  visible_ = true;
}

}  // namespace unspool::capture
