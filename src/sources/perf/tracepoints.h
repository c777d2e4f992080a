#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "support/file.h"

namespace unspool::sources {

// The kernel's list of tracepoints. Where tracefs is not mounted, it uses a mount that nobody else can see.
class Tracepoints {
 public:
  // Throws Failure with the cure.
  Tracepoints();

  // As in "sched:sched_switch".
  const std::vector<std::string>& names() const { return names_; }

  uint64_t id_of(std::string name) const;

 private:
  Descriptor mount_;
  std::string folder_;
  std::vector<std::string> names_;
};

}  // namespace unspool::sources
