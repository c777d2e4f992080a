#pragma once

#include "profile/profile.h"

namespace unspool::profile {

// Where a growing profile goes. Any thread may call it, but only one at a time. Errors throw Failure.
class Sink {
 public:
  virtual ~Sink() = default;

  // Nothing can keep the samples from coming any more, so an earlier result may now be replaced.
  virtual void begin() {}

  // Takes the samples, the provisional ones and their labels out of the profile, or makes them fewer. Between calls,
  // other rows are only appended, and the run may change.
  virtual void flush(Profile& profile) = 0;

  // After the last flush.
  virtual void end() {}
};

}  // namespace unspool::profile
