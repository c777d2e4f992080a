#pragma once

// The tables in which HotSpot describes its own structures for debuggers.

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "target/memory.h"

namespace unspool::target::hotspot {

constexpr std::array<std::string_view, 11> export_names = {
    "gHotSpotVMStructs",
    "gHotSpotVMStructEntryArrayStride",
    "gHotSpotVMStructEntryTypeNameOffset",
    "gHotSpotVMStructEntryFieldNameOffset",
    "gHotSpotVMStructEntryIsStaticOffset",
    "gHotSpotVMStructEntryOffsetOffset",
    "gHotSpotVMStructEntryAddressOffset",
    "gHotSpotVMTypes",
    "gHotSpotVMTypeEntryArrayStride",
    "gHotSpotVMTypeEntryTypeNameOffset",
    "gHotSpotVMTypeEntrySizeOffset",
};

// The address of each of those variables.
using Exports = std::array<uint64_t, export_names.size()>;

// The tables are filled in by libjvm's constructors, and are whole only after those have run.
class VmStructs {
 public:
  VmStructs(const Exports& exports, Memory& memory);

  // "Type::field" gives an offset, or the address of a static field. "Type" gives a size.
  std::optional<uint64_t> find(std::string_view name) const;

 private:
  std::map<std::string, uint64_t, std::less<>> values_;
};

}  // namespace unspool::target::hotspot
