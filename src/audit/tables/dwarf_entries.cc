#include "audit/tables/dwarf_entries.h"

#include <fmt/core.h>

#include <tuple>

#include "support/text.h"

namespace unspool::audit {
namespace {

void warn(const std::string& path, const std::string& message) {
  fmt::print(stderr, "unspool: {}: {}\n", printable(path), message);
}

// Where entries overlap, a search finds the one that starts last.
void sort_and_trim(std::vector<DwarfEntry>& entries) {
  std::ranges::sort(entries, {}, [](const DwarfEntry& entry) { return std::tuple(entry.start, entry.fde.offset); });
  for (size_t i = 1; i < entries.size(); ++i) entries[i - 1].end = std::min(entries[i - 1].end, entries[i].start);
  std::erase_if(entries, [](const DwarfEntry& entry) { return entry.start == entry.end; });
}

std::vector<DwarfEntry> read_section(const binary::Binary& binary, const FrameSection& section,
                                     const std::string& path) {
  std::vector<DwarfEntry> entries;
  const auto add = [&](const Fde& fde) {
    if (section.covers_code(fde)) entries.push_back({{fde.start, fde.end}, &section, fde});
  };
  flow::list_fdes(section, binary.has_exact_size(section), add, [&](const std::string& damage) { warn(path, damage); });
  sort_and_trim(entries);
  return entries;
}

}  // namespace

std::vector<DwarfEntry> read_dwarf_entries(binary::Binary& binary, const std::string& path) {
  std::vector<DwarfEntry> entries = read_section(binary, binary.eh_frame(), path);
  std::vector<DwarfEntry> others = read_section(binary, binary.debug_frame(), path);
  if (binary.has_unreadable_debug_frame()) warn(path, unreadable_debug_frame);
  std::erase_if(others, [&](const DwarfEntry& other) {
    const auto next = std::ranges::upper_bound(entries, other.start, {}, &DwarfEntry::end);
    return next != entries.end() && next->start < other.end;
  });
  entries.insert(entries.end(), others.begin(), others.end());
  if (!others.empty()) sort_and_trim(entries);
  return entries;
}

}  // namespace unspool::audit
