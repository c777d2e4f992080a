#pragma once

#include <cstdio>
#include <string>
#include <vector>

#include "binary/file_finder.h"

namespace unspool::check {

struct CheckOptions {
  std::vector<std::string> paths;  // files, and folders to search for programs and libraries
  bool json = false;
  bool list_all = false;
};

struct CheckOutcome {
  bool found_faults = false;
  bool missed_a_path = false;  // one that was named could not be checked
};

// A file that cannot be checked gets one line on standard error, and the others go on.
CheckOutcome check_paths(const CheckOptions& options, binary::FileFinder& finder, std::FILE* out);

}  // namespace unspool::check
