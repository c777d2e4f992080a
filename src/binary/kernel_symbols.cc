#include "binary/kernel_symbols.h"

#include <algorithm>
#include <fstream>

#include "support/text.h"

namespace unspool::binary {

KernelSymbols::KernelSymbols(std::string_view kallsyms) {
  while (!kallsyms.empty()) add_line(take_until(kallsyms, '\n'));
  sort_entries();
}

KernelSymbols KernelSymbols::of_running_kernel() {
  KernelSymbols symbols("");
  std::ifstream kallsyms("/proc/kallsyms");
  for (std::string line; std::getline(kallsyms, line);) symbols.add_line(line);
  symbols.sort_entries();
  return symbols;
}

void KernelSymbols::add_line(std::string_view line) {
  const uint64_t start = take_number(line, 16);
  const bool is_code = take_until(line, ' ').find_first_of("tTwW") == 0;
  const std::string_view name_and_module = line;
  const std::string_view name = take_until(line, '\t');
  if (name == "_text" || name == "_stext" || name == "_etext" || name == "_edata") marks_.emplace(name, start);
  if (start == 0 || !is_code || name.starts_with("__pfx_")) return;  // the padding before a function
  if (!line.empty()) {
    uint64_t& lowest = module_starts_.try_emplace(std::string(line), start).first->second;
    lowest = std::min(lowest, start);
  }
  entries_.push_back({start, static_cast<uint32_t>(names_.size()), static_cast<uint32_t>(name_and_module.size())});
  names_ += name_and_module;
}

// Aliases keep the order of the list, so that an address always gets the same name.
void KernelSymbols::sort_entries() {
  const auto order = [](const Entry& entry) { return std::pair(entry.start, entry.name_offset); };
  if (!std::ranges::is_sorted(entries_, {}, order)) std::ranges::sort(entries_, {}, order);
}

KernelSymbols::Function KernelSymbols::find_function(uint64_t address) const {
  constexpr uint64_t largest_function = 1 << 18;  // kallsyms gives no sizes
  const auto after = std::ranges::upper_bound(entries_, address, {}, &Entry::start);
  if (after == entries_.begin() || address - after[-1].start >= largest_function) return {};
  std::string_view rest = std::string_view(names_).substr(after[-1].name_offset, after[-1].name_size);
  const std::string_view name = take_until(rest, '\t');
  return {name, rest};
}

uint64_t KernelSymbols::address_of(std::string_view mark) const {
  const auto found = marks_.find(mark);
  return found == marks_.end() ? 0 : found->second;
}

uint64_t KernelSymbols::start_of_module(std::string_view module) const {
  constexpr uint64_t page_size = 4096;
  const auto found = module_starts_.find(module);
  return found == module_starts_.end() ? 0 : found->second / page_size * page_size;
}

}  // namespace unspool::binary
