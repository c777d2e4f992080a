#pragma once

#include <cstdint>

namespace unspool::process {

// Which table is asked about an address. The code and the frame pointer serve where none answers.
enum class TablePreference : uint8_t {
  dwarf_first,  // SFrame from old assemblers can be wrong
  dwarf_only,
  sframe_first,
};

}  // namespace unspool::process
