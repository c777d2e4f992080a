#pragma once

#include <cstdint>
#include <string>

#include "support/clock.h"

namespace unspool {

// One line on standard error that is redrawn in place, if that is a terminal with us in its foreground.
class StatusLine {
 public:
  StatusLine() = default;
  StatusLine(const StatusLine&) = delete;
  StatusLine& operator=(const StatusLine&) = delete;
  ~StatusLine() { clear(); }

  // True a few times a second at most.
  bool is_due();

  void show(std::string line);
  void clear();

 private:
  uint64_t asked_at_ns_ = now_ns();
  bool visible_ = false;
};

}  // namespace unspool
