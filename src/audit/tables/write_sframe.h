#pragma once

#include <cstdio>
#include <string>

#include "binary/file_finder.h"

namespace unspool::audit {

// Writes to `output` a copy of the binary `input` with an SFrame table made from its DWARF, and lists on `out` the code
// that the table leaves out. Throws Failure, and then changes no file.
void write_sframe(const std::string& input, const std::string& output, unsigned version, binary::FileFinder& finder,
                  std::FILE* out);

}  // namespace unspool::audit
