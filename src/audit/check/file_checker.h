#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "audit/check/findings.h"
#include "binary/file_finder.h"

namespace unspool::check {

// Called from one thread at a time, with how many of the table's functions are done.
using FunctionProgress = std::function<void(uint64_t done, uint64_t total)>;

// Checks every table of a file against its code, on all cores. Throws Failure if the file cannot be checked.
// Without a finder, functions are named from the file's own symbols alone.
FileFindings check_file(const std::string& path, binary::FileFinder* finder = nullptr,
                        const FunctionProgress& progress = {});

}  // namespace unspool::check
