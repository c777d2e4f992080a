#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "unwind/tables/frame_section.h"
#include "unwind/tables/row.h"

namespace unspool::flow {

// The entries of a table may add up to this many times its size. Those of a sound one share no bytes.
constexpr uint64_t max_sharing = 8;

const char* name_of(const FrameSection& section);

// A sentence on one entry of a table of any format.
std::string entry_damage(const char* table, uint64_t offset, TableError error);

// Visits the section's FDEs in order, and reports what cannot be read in a sentence each. `size_is_exact` says that a
// section header gave the size, so that what cannot be read at its end is damage.
void list_fdes(const FrameSection& section, bool size_is_exact, const std::function<void(const Fde&)>& visit,
               const std::function<void(const std::string&)>& report);

}  // namespace unspool::flow
