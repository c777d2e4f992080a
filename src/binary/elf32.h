#pragma once

#include <memory>

#include "support/file_bytes.h"

namespace unspool::binary {

// A copy of a 32-bit x86 ELF file that has 64-bit headers and symbols, so that everything else can read it. The other
// bytes keep their offsets. It has no dynamic segment. Null for any other file, and for one of over 1 GB.
std::shared_ptr<const FileBytes> widen_x86_file(const Region& file);

}  // namespace unspool::binary
