#pragma once

#include <cstdint>
#include <cstdio>
#include <optional>
#include <string>

#include "binary/file_finder.h"

namespace unspool::check {

// Prints every FDE and SFrame function of a file with its rows, or only those that cover `address`. A damaged entry
// gets a line on standard error and the rest go on. Throws Failure if the file cannot be read.
void list_tables(const std::string& path, std::optional<uint64_t> address, binary::FileFinder& finder, std::FILE* out);

}  // namespace unspool::check
