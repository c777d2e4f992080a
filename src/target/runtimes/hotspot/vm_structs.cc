#include "target/runtimes/hotspot/vm_structs.h"

#include <algorithm>
#include <vector>

#include "target/runtimes/hotspot/reading.h"

namespace unspool::target::hotspot {
namespace {

// Calls `visit` with the bytes of each entry, at address 0, and its type's name. A null name ends a table.
template <class Visit>
void for_each_entry(Memory& memory, uint64_t table, uint64_t stride, uint64_t name_offset, Visit visit) {
  constexpr uint64_t most_entries = 4096;
  constexpr uint64_t longest_entry = 128;
  if (stride == 0 || stride > longest_entry) return;
  std::vector<uint8_t> buffer(most_entries * stride);
  const Region entries = memory.read(table, buffer).moved_to(0);
  for (uint64_t at = 0; entries.contains(at, stride); at += stride) {
    const Region entry = entries.from(at, stride).moved_to(0);
    const uint64_t name = field(entry, name_offset);
    if (name == 0) return;
    visit(entry, read_c_string(memory, name));
  }
}

}  // namespace

VmStructs::VmStructs(const Exports& exports, Memory& memory) {
  const auto exported = [&](std::string_view name) {
    return field(memory, exports.at(std::ranges::find(export_names, name) - export_names.begin()));
  };
  const uint64_t name = exported("gHotSpotVMStructEntryFieldNameOffset");
  const uint64_t is_static = exported("gHotSpotVMStructEntryIsStaticOffset");
  const uint64_t offset = exported("gHotSpotVMStructEntryOffsetOffset");
  const uint64_t address = exported("gHotSpotVMStructEntryAddressOffset");
  for_each_entry(memory, exported("gHotSpotVMStructs"), exported("gHotSpotVMStructEntryArrayStride"),
                 exported("gHotSpotVMStructEntryTypeNameOffset"), [&](const Region& entry, const std::string& type) {
                   values_.emplace(type + "::" + read_c_string(memory, field(entry, name)),
                                   field(entry, field<int32_t>(entry, is_static) != 0 ? address : offset));
                 });
  const uint64_t size = exported("gHotSpotVMTypeEntrySizeOffset");
  for_each_entry(memory, exported("gHotSpotVMTypes"), exported("gHotSpotVMTypeEntryArrayStride"),
                 exported("gHotSpotVMTypeEntryTypeNameOffset"),
                 [&](const Region& entry, const std::string& type) { values_.emplace(type, field(entry, size)); });
}

std::optional<uint64_t> VmStructs::find(std::string_view name) const {
  const auto found = values_.find(name);
  return found != values_.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace unspool::target::hotspot
