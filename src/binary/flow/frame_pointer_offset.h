#pragma once

#include <cstdint>
#include <optional>

#include "binary/flow/function_table.h"
#include "unwind/elf/image.h"

namespace unspool::flow {

// How far the frame pointer lies above sp at the instruction that holds `address`. Nothing if the function keeps no
// frame pointer there, or if its frame varies in size, as with alloca().
std::optional<int32_t> frame_pointer_offset(const ElfImage& image, uint16_t machine, AddressRange function,
                                            uint64_t address);

}  // namespace unspool::flow
