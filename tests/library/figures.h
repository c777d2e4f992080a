#pragma once

// What the programs in programs/ print.

#include <gmock/gmock.h>

#include <map>
#include <sstream>
#include <string>

namespace unspool::test {

using Figures = std::map<std::string, long>;

// From "NAME NUMBER NAME NUMBER...".
inline Figures figures_in(const std::string& text) {
  Figures figures;
  std::istringstream words(text);
  for (std::string name; words >> name;) words >> figures[name];
  return figures;
}

constexpr const char* path_by_sframe =
    "handler by context\n"
    "? by SFrame\n"  // the signal's trampoline
    "trapping by signal frame\n"
    "with_alloca by SFrame\n"
    "main by SFrame\n"
    "? by SFrame\n"
    "__libc_start_main by DWARF\n"
    "_start by DWARF\n"
    "complete\n";

}  // namespace unspool::test
