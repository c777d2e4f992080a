#pragma once

#include <cstdint>
#include <string_view>

namespace unspool::binary {

// Which table is asked about an address. The code and the frame pointer serve where none answers.
enum class TablePreference : uint8_t {
  dwarf_first,  // SFrame from old assemblers can be wrong
  dwarf_only,
  sframe_first,
};

// For a value of --unwind.
constexpr TablePreference table_preference_of(std::string_view name) {
  if (name == "sframe") return TablePreference::sframe_first;
  return name == "dwarf" ? TablePreference::dwarf_only : TablePreference::dwarf_first;
}

}  // namespace unspool::binary
