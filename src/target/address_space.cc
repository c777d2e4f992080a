#include "target/address_space.h"

#include <algorithm>
#include <atomic>

namespace unspool::target {

namespace {

// A program is never unloaded. A library may be, but what then takes its place is unlikely to fit large code so well.
bool is_move_of(const Mapping& code, const Mapping& memory) {
  constexpr uint64_t huge_page = 2 << 20;
  if (memory.module || !code.module || !code.module->binary || memory.end > code.end) return false;
  const bool fits =
      (memory.start == code.start && memory.end == code.end) || (memory.start | memory.end) % huge_page == 0;
  return code.module->binary->program_entry() != 0 || (fits && memory.end - memory.start >= huge_page / 2);
}

}  // namespace

std::optional<uint64_t> Mapping::load_bias() const {
  if (!module || !module->binary) return std::nullopt;
  for (const binary::CodeSegment& segment : module->binary->code_segments()) {
    if (segment.offset < offset_of(end) && offset < segment.offset + segment.size)
      return start - offset - (segment.address - segment.offset);
  }
  return std::nullopt;
}

void AddressSpace::map(const Mapping& mapping) {
  if (mapping.start >= mapping.end) return;
  if (const Mapping* old = find(mapping.start); old != nullptr && is_move_of(*old, mapping)) return;
  static std::atomic<uint64_t> last_version = 0;
  version_ = ++last_version;
  has_anonymous_code_ |= !mapping.module;
  const auto first = std::ranges::upper_bound(mappings_, mapping.start, {}, &Mapping::end);
  const auto last = std::ranges::lower_bound(mappings_, mapping.end, {}, &Mapping::start);
  std::vector<Mapping> replacement;
  if (first != last && first->start < mapping.start) {
    replacement.push_back({first->start, mapping.start, first->offset, first->module, first->is_hidden});
  }
  replacement.push_back(mapping);
  if (first != last && last[-1].end > mapping.end) {
    replacement.push_back(
        {mapping.end, last[-1].end, last[-1].offset_of(mapping.end), last[-1].module, last[-1].is_hidden});
  }
  mappings_.insert(mappings_.erase(first, last), replacement.begin(), replacement.end());
}

const Mapping* AddressSpace::find(uint64_t address) const {
  const auto found = std::ranges::upper_bound(mappings_, address, {}, &Mapping::end);
  return found != mappings_.end() && found->contains(address) ? &*found : nullptr;
}

std::shared_ptr<const Module> AddressSpace::jitdump() const {
  const auto found =
      std::ranges::find_if(mappings_, [](const Mapping& one) { return one.module && one.module->is_jitdump(); });
  return found != mappings_.end() ? found->module : nullptr;
}

FileAddress AddressSpace::file_address(uint64_t address) const {
  const Mapping* mapping = find(address);
  if (mapping == nullptr || mapping->module == nullptr || !mapping->module->binary) return {nullptr, address};
  const std::optional<uint64_t> linked = mapping->module->binary->code_address(mapping->offset_of(address));
  return linked ? FileAddress{mapping->module.get(), *linked} : FileAddress{nullptr, address};
}

}  // namespace unspool::target
