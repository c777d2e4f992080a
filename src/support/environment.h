#pragma once

#include <cstdlib>
#include <string>

namespace unspool {

// Empty if it is not set.
inline std::string environment_variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value == nullptr ? "" : value;
}

}  // namespace unspool
