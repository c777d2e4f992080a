#pragma once

#include <cstdint>

#include "capture/collector.h"

namespace unspool::capture {

// One line on standard error that is redrawn in place, if that is a terminal with us in its foreground.
class StatusLine {
 public:
  StatusLine() = default;
  StatusLine(const StatusLine&) = delete;
  StatusLine& operator=(const StatusLine&) = delete;
  ~StatusLine();

  // Draws at most a few times a second, however often it is called.
  void update(uint64_t elapsed_ns, const Tally& tally);

 private:
  uint64_t drawn_at_ns_ = 0;
  bool visible_ = false;
};

}  // namespace unspool::capture
