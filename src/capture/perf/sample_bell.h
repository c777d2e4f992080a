#pragma once

#include <span>

#include "support/file.h"

namespace unspool::capture {

// Wakes the thread that made it at every sample, for as long as that is wanted. A ring's own watermark cannot be
// changed, and one that woke at every sample would always cost the target some microseconds each time.
class SampleBell {
 public:
  // It blocks SIGURG in this thread. Throws Failure.
  SampleBell();

  // Readable from a sample until clear().
  int descriptor() const { return signals_.get(); }
  void clear() const;

  // `events` are perf events, the same at each call. The bell stays off if they are very many.
  void turn(bool on, std::span<const Descriptor> events);

 private:
  Descriptor signals_;
  bool is_on_ = false;
};

}  // namespace unspool::capture
