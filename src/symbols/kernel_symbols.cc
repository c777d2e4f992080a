#include "symbols/kernel_symbols.h"

#include <algorithm>

#include "support/text.h"

namespace unspool::symbols {

KernelSymbols::KernelSymbols(std::string_view kallsyms) {
  while (!kallsyms.empty()) {
    std::string_view line = take_until(kallsyms, '\n');
    const uint64_t start = take_number(line, 16);
    const bool is_code = take_until(line, ' ').find_first_of("tTwW") == 0;
    const std::string_view name = take_until(line, '\t');
    if (start == 0 || !is_code || name.starts_with("__pfx_")) continue;  // the padding before a function
    entries_.push_back({start, static_cast<uint32_t>(names_.size()), static_cast<uint32_t>(name.size())});
    names_ += name;
  }
  if (!std::ranges::is_sorted(entries_, {}, &Entry::start)) std::ranges::sort(entries_, {}, &Entry::start);
}

std::string_view KernelSymbols::find(uint64_t address) const {
  constexpr uint64_t largest_function = 1 << 18;  // kallsyms gives no sizes
  const auto after = std::ranges::upper_bound(entries_, address, {}, &Entry::start);
  if (after == entries_.begin() || address - after[-1].start >= largest_function) return {};
  return std::string_view(names_).substr(after[-1].name_offset, after[-1].name_size);
}

}  // namespace unspool::symbols
