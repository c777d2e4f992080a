#pragma once

#include <cstdint>
#include <vector>

#include "profile/profile.h"
#include "report/labels.h"

namespace unspool::report {

struct Declaration {
  profile::FileId file = profile::no_id;
  uint32_t line = 0;
};

// By label; those that are made later have none. One that stands for functions of several files has no file, and one
// for several lines of a file no line.
std::vector<Declaration> find_declarations(const profile::Profile& profile, Labels& labels);

}  // namespace unspool::report
