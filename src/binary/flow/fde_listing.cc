#include "binary/flow/fde_listing.h"

#include <fmt/core.h>

namespace unspool::flow {

const char* name_of(const FrameSection& section) {
  return section.format == FrameSection::Format::eh_frame ? ".eh_frame" : ".debug_frame";
}

std::string entry_damage(const char* table, uint64_t offset, TableError error) {
  return fmt::format("the entry at {}+{:#x} is damaged: {}", table, offset, describe(error));
}

void list_fdes(const FrameSection& section, bool size_is_exact, const std::function<void(const Fde&)>& visit,
               const std::function<void(const std::string&)>& report) {
  FdeReader reader(section);
  uint64_t listed_bytes = 0;  // a search after damage can find an entry inside another
  while (true) {
    Fde fde;
    const bool found = reader.next(fde);
    if (const auto [offset, error] = reader.damage(); error != TableError::none && (found || size_is_exact)) {
      report(entry_damage(name_of(section), offset, error));
    }
    if (!found) return;
    listed_bytes += fde.program.size;
    if (listed_bytes > max_sharing * section.bytes.size) {
      return report(fmt::format("the entries from {}+{:#x} on are ignored: too many lie inside one another",
                                name_of(section), fde.offset));
    }
    visit(fde);
  }
}

}  // namespace unspool::flow
