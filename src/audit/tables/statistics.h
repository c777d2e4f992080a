#pragma once

#include <cstdio>
#include <string>
#include <vector>

namespace unspool::audit {

// Prints what the DWARF tables of each file are made of, and the same for all together. False as visit_binaries().
bool print_statistics(const std::vector<std::string>& paths, std::FILE* out);

}  // namespace unspool::audit
