#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "unwind/elf/sections.h"

namespace unspool::binary {

bool is_compressed(const Section& section);

// Takes zlib and zstd sections, and the older .zdebug form. Damaged or oversized data gives nothing.
std::optional<std::vector<uint8_t>> decompress(const Section& section);

std::optional<std::vector<uint8_t>> decompress_xz(const Region& input);

}  // namespace unspool::binary
