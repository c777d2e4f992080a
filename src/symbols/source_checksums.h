#pragma once

// The MD5 sums that DWARF 5 may give for source files. Clang writes them, and GCC does not.

#include <array>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "unwind/bytes/region.h"

namespace unspool::symbols {

using Md5 = std::array<uint8_t, 16>;

// By path. Units that were compiled at different times may disagree.
using SourceChecksums = std::map<std::string, std::set<Md5>>;

Md5 md5_of(std::string_view bytes);

// By file number, from the header of the line table that starts the region; libdw has no call for them. All zeros for a
// file that has none.
std::vector<Md5> read_file_checksums(const Region& line_table);

}  // namespace unspool::symbols
