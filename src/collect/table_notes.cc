#include "collect/table_notes.h"

#include <fmt/core.h>

#include <map>
#include <string>
#include <vector>

namespace unspool::collect {

// A newer toolchain than we know may have built every file of a system, so files share a note.
void note_ignored_tables(std::span<const binary::Origin> origins, profile::Profile& profile) {
  std::map<std::string, std::vector<std::string>> paths_by_reason;
  for (size_t module = 0; module < origins.size(); ++module) {
    if (!origins[module].binary) continue;
    if (const std::optional<std::string> reason = origins[module].binary->why_sframe_is_ignored()) {
      paths_by_reason[*reason].push_back(profile.modules[module].path);
    }
  }
  for (const auto& [reason, paths] : paths_by_reason) {
    const std::string others = paths.size() > 1 ? fmt::format(" and {} more", paths.size() - 1) : "";
    profile.run.notes.push_back(fmt::format("In {}{}, {}.", paths[0], others, reason));
  }
}

}  // namespace unspool::collect
