#pragma once

#include <sys/utsname.h>

#include <cstdint>
#include <string_view>
#include <utility>

#include "support/text.h"

namespace unspool {

// For explaining a refusal, never for choosing a feature: distributions backport those.
inline bool is_kernel_older_than(uint64_t major, uint64_t minor) {
  utsname system = {};
  if (uname(&system) != 0) return false;
  std::string_view release = system.release;
  const uint64_t running_major = take_number(release);
  return std::pair(running_major, take_number(release)) < std::pair(major, minor);
}

}  // namespace unspool
