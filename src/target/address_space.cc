#include "target/address_space.h"

#include <algorithm>
#include <atomic>

namespace unspool::target {

void AddressSpace::map(const Mapping& mapping) {
  if (mapping.start >= mapping.end) return;
  static std::atomic<uint64_t> last_version = 0;
  version_ = ++last_version;
  const auto first = std::ranges::upper_bound(mappings_, mapping.start, {}, &Mapping::end);
  const auto last = std::ranges::lower_bound(mappings_, mapping.end, {}, &Mapping::start);
  std::vector<Mapping> replacement;
  if (first != last && first->start < mapping.start) {
    replacement.push_back({first->start, mapping.start, first->offset, first->module});
  }
  replacement.push_back(mapping);
  if (first != last && last[-1].end > mapping.end) {
    replacement.push_back({mapping.end, last[-1].end, last[-1].offset_of(mapping.end), last[-1].module});
  }
  mappings_.insert(mappings_.erase(first, last), replacement.begin(), replacement.end());
}

const Mapping* AddressSpace::find(uint64_t address) const {
  const auto found = std::ranges::upper_bound(mappings_, address, {}, &Mapping::end);
  return found != mappings_.end() && found->contains(address) ? &*found : nullptr;
}

FileAddress AddressSpace::file_address(uint64_t address) const {
  const Mapping* mapping = find(address);
  if (mapping == nullptr || mapping->module == nullptr || !mapping->module->binary) return {nullptr, address};
  const std::optional<uint64_t> linked = mapping->module->binary->code_address(mapping->offset_of(address));
  return linked ? FileAddress{mapping->module.get(), *linked} : FileAddress{nullptr, address};
}

}  // namespace unspool::target
