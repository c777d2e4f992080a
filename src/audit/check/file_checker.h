#pragma once

#include <cstdint>
#include <cstdio>
#include <functional>
#include <string>
#include <vector>

#include "audit/check/findings.h"
#include "binary/file_finder.h"

namespace unspool::check {

// Called from one thread at a time, with how many of the table's functions are done.
using FunctionProgress = std::function<void(uint64_t done, uint64_t total)>;

// Checks every table of a file against its code, on all cores. Throws Failure if the file cannot be checked.
// Without a finder, functions are named from the file's own symbols alone.
FileFindings check_file(const std::string& path, binary::FileFinder* finder = nullptr,
                        const FunctionProgress& progress = {});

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
