#pragma once

// The four forms of `unspool tables`.

#include <cstdint>
#include <cstdio>
#include <optional>
#include <string>
#include <vector>

#include "binary/file_finder.h"

namespace unspool::audit {

// Prints every FDE and SFrame function of a file with its rows, or only those that cover `address`. A damaged entry
// gets a line on standard error and the rest go on. Throws Failure if the file cannot be read.
void list_tables(const std::string& path, std::optional<uint64_t> address, binary::FileFinder& finder, std::FILE* out);

// Prints what the DWARF tables of each file are made of, and the same for all together. False as visit_binaries().
bool print_statistics(const std::vector<std::string>& paths, std::FILE* out);

// Prints the size of the SFrame table that write_sframe() would make, beside those of the DWARF tables, the code and
// the file: for each file, and in total. False as visit_binaries().
bool print_sizes(const std::vector<std::string>& paths, unsigned version, std::FILE* out);

// Writes to `output` a copy of the binary `input` with an SFrame table made from its DWARF, and lists on `out` the code
// that the table leaves out. Throws Failure, and then changes no file.
void write_sframe(const std::string& input, const std::string& output, unsigned version, binary::FileFinder& finder,
                  std::FILE* out);

}  // namespace unspool::audit
