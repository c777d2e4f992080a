#pragma once

#include <cstdint>
#include <string>

namespace unspool::report {

// What the user asks of a format. Each is empty or 0 unless given, and only given to a format that takes it.
struct Options {
  std::string function;  // a regular expression for the functions to show
  std::string binary;    // the name or build id of the module to write a profile of
  std::string sort;      // "self" or "total"
  uint64_t top = 0;      // how many to show
};

}  // namespace unspool::report
