#pragma once

#include <cstdio>
#include <string>
#include <vector>

namespace unspool::audit {

// Prints the size of the SFrame table that write_sframe() would make, beside those of the DWARF tables, the code and
// the file: for each file, and in total. False as visit_binaries().
bool print_sizes(const std::vector<std::string>& paths, unsigned version, std::FILE* out);

}  // namespace unspool::audit
