#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "audit/check/findings.h"

namespace unspool::check {

// Called from one thread at a time, with how many of the table's functions are done.
using FunctionProgress = std::function<void(uint64_t done, uint64_t total)>;

// Checks every table of a file against its code, on all cores. Throws Failure if the file cannot be checked.
FileFindings check_file(const std::string& path, const FunctionProgress& progress = {});

}  // namespace unspool::check
