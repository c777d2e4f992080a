#include "sources/perf_data/recorded_modules.h"

#include <fmt/format.h>

#include <algorithm>
#include <new>
#include <span>

#include "support/untrusted_path.h"
#include "target/memory_image.h"

namespace unspool::sources::perf_data {
namespace {

using binary::Match;

std::string list_of(const std::vector<std::string>& paths, size_t most_shown = 10) {
  const size_t shown = std::min(paths.size(), most_shown);
  const std::string rest = shown < paths.size() ? fmt::format(" and {} more", paths.size() - shown) : "";
  return fmt::format("{}{}", fmt::join(std::span(paths).first(shown), ", "), rest);
}

std::string explain(Match match, const std::vector<std::string>& paths) {
  const std::string list = list_of(paths, match == Match::missing ? 4 : 10);
  constexpr std::string_view cure =
      "Frames there have no names, and their callers may be missing. Give the recorded files with --sysroot DIR, or "
      "through 'perf archive'.";
  switch (match) {
    case Match::unchecked:
      return fmt::format(
          "Used unchecked, as the recording has no build id to compare: {}. If a file has changed, its "
          "frames are wrong. 'perf record --buildid-mmap' keeps every id.",
          list);
    case Match::other_build: return fmt::format("Not used, as the file here has another build id: {}. {}", list, cure);
    case Match::changed:
      return fmt::format(
          "Not used, as the recording has no build id to compare, and the file here is newer, of another system or of "
          "another size: {}. {}",
          list, cure);
    case Match::foreign_link: return fmt::format("Not read, since {}: {}. {}", behind_foreign_link, list, cure);
    case Match::is_32_bit: return fmt::format("Unsupported, as it is 32-bit: {}. Its samples keep their leaf.", list);
    case Match::missing: return fmt::format("Not found: {}. {}", list, cure);
    default: return fmt::format("Not used, as it is no readable 64-bit ELF program or library: {}.", list);
  }
}

}  // namespace

std::shared_ptr<target::Module> RecordedModules::find(const target::MappingInfo& mapping) {
  if (mapping.path.empty()) return nullptr;
  const std::string build_id = mapping.build_id.empty() ? build_id_of(mapping.path) : mapping.build_id;
  Entry& entry = entries_[{mapping.path, build_id, build_id.empty() ? mapping.inode : 0}];
  if (!entry.module) {
    const binary::FoundFile found = find_file(mapping, build_id);
    if (found.match == Match::no_memory) throw std::bad_alloc();
    entry = {factory_.make(mapping.path, build_id, found.binary), found.match, mapping.inode};
    entry.module->is_unsupported = found.match == Match::is_32_bit;
    if (entry.module->is_jitdump()) entry.module->jitdump = open_without_links(hold(sysroot_ + "/"), mapping.path);
  }
  if (entry.module->holds_generated_code()) return nullptr;
  // perf reads a path's build id as it ends, whichever files the path has named before.
  entry.was_replaced |= entry.module->binary && mapping.inode != 0 && entry.inode != 0 && mapping.inode != entry.inode;
  return entry.module;
}

std::string RecordedModules::build_id_of(const std::string& path) const {
  const auto& build_ids = file_.description().build_ids;
  auto found = build_ids.find(path);
  if (found == build_ids.end()) found = build_ids.find(path + " (deleted)");
  return found != build_ids.end() && found->second.size() == 1 ? *found->second.begin() : "";
}

binary::FoundFile RecordedModules::find_file(const target::MappingInfo& mapping, const std::string& build_id) {
  const Description& description = file_.description();
  const binary::RecordedMapping recorded = {.inode = mapping.inode,
                                            .offset = mapping.offset,
                                            .size = mapping.end - mapping.start,
                                            .machine = description.machine,
                                            .recording_unix_ns = file_.written_unix_ns(),
                                            .is_from_another_system = is_from_another_system()};
  if (const auto own = mapping.path == binary::vdso_path ? target::copy_own_vdso() : nullptr) {
    if (build_id.empty() && !recorded.is_from_another_system)
      return {.match = description.kernel_release.empty() ? Match::unchecked : Match::same, .binary = own};
    if (!build_id.empty() && binary::is_same_build(own->build_id(), build_id))
      return {.match = Match::same, .binary = own};
  }
  return finder_.find_binary({.path = mapping.path, .build_id = build_id, .otherwise = recorded});
}

bool RecordedModules::is_from_another_system() const {
  const Description& description = file_.description();
  const std::string kernel_id = build_id_of(std::string(target::kernel_path));
  const auto differs = [](const std::string& one, const std::string& other) {
    return !one.empty() && !other.empty() && one != other;
  };
  return description.machine != HostArch::elf_machine || differs(kernel_id, running_kernel_.build_id) ||
         differs(description.kernel_release, running_kernel_.release);
}

std::vector<std::string> RecordedModules::notes(std::set<std::pair<std::string, std::string>> used) const {
  std::vector<const Entry*> in_order(entries_.size());
  for (const auto& [identity, entry] : entries_) in_order[entry.module->index] = &entry;
  std::map<Match, std::vector<std::string>> paths;
  std::vector<std::string> disproved;
  std::vector<std::string> replaced;
  for (const Entry* entry : in_order) {
    const target::Module& module = *entry->module;
    // In a pipe, a file's build id may come long after its mapping.
    const std::string late_id = entry->match == Match::unchecked ? build_id_of(module.path) : "";
    const bool is_same =
        late_id.empty() ? entry->match == Match::same : binary::is_same_build(late_id, module.build_id);
    if ((is_same && !entry->was_replaced) || used.erase({module.path, module.build_id}) == 0) continue;
    std::vector<std::string>& list =
        entry->was_replaced ? replaced : (late_id.empty() ? paths[entry->match] : disproved);
    list.push_back(module.path);
    if (entry->match == Match::other_build) list.back() += fmt::format(" (recorded as {})", module.build_id);
  }
  std::vector<std::string> notes;
  notes.reserve(paths.size());
  for (const auto& [match, list] : paths) notes.push_back(explain(match, list));
  if (!disproved.empty()) {
    notes.push_back(
        fmt::format("Frames may be wrong in {}: the file here has another build id, which the pipe gave too late. "
                    "Record with --buildid-mmap, or to a file.",
                    list_of(disproved)));
  }
  if (!replaced.empty()) {
    notes.push_back(
        fmt::format("Frames may be wrong in {}: the path named more than one file, and perf kept one build id. Record "
                    "with --buildid-mmap.",
                    list_of(replaced)));
  }
  return notes;
}

}  // namespace unspool::sources::perf_data
