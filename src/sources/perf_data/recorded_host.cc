#include "sources/perf_data/recorded_host.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <new>
#include <set>
#include <utility>

#include "support/clock.h"
#include "support/failure.h"
#include "support/text.h"
#include "support/untrusted_path.h"
#include "target/memory_image.h"

namespace unspool::sources::perf_data {
namespace {

using binary::Binary;

constexpr std::string_view vdso = "[vdso]";
constexpr size_t longest_id = 40;  // in hex; perf cuts longer ones, and once padded shorter ones with zeros

std::string padded(std::string build_id) {
  build_id.resize(longest_id, '0');
  return build_id;
}

// Null if it cannot be read. A file that there is no room to map is not to be reported as missing.
std::unique_ptr<FileBytes> load(const std::string& path) {
  std::unique_ptr<FileBytes> file = FileBytes::load(open_untrusted_path(path));
  if (!file && errno == ENOMEM) throw std::bad_alloc();
  return file;
}

std::unique_ptr<Binary> parse(std::unique_ptr<FileBytes> file) {
  try {
    return file ? std::make_unique<Binary>(std::move(file), "") : nullptr;
  } catch (const Failure&) {
    return nullptr;
  }
}

bool is_32_bit(const std::string& path) {
  const std::unique_ptr<FileBytes> file = load(path);
  return file && file->bytes().matches(0, ELFMAG "\1");
}

std::unique_ptr<Binary> own_vdso() { return parse(std::make_unique<FileBytes>(target::copy_own_vdso())); }

// A loader maps a code segment whole, so a mapping that holds none is of another file.
bool could_be_mapped(const Binary& binary, const target::MappingInfo& mapping) {
  const Region mapped = {nullptr, mapping.end - mapping.start, mapping.offset};
  return std::ranges::any_of(binary.code_segments(),
                             [&](const Elf64_Phdr& code) { return mapped.contains(code.p_offset, code.p_filesz); });
}

}  // namespace

std::string cache_folder_of(const std::string& build_id) {
  const char* chosen = secure_getenv("PERF_BUILDID_DIR");
  const char* home = secure_getenv("HOME");
  if (build_id.size() <= 2 || (chosen == nullptr && home == nullptr)) return "";
  const std::string cache = chosen != nullptr ? chosen : std::string(home) + "/.debug";
  for (const std::string& id : {build_id, padded(build_id)}) {
    std::string folder = fmt::format("{}/.build-id/{}/{}", cache, id.substr(0, 2), id.substr(2));
    if (access(folder.c_str(), F_OK) == 0) return folder;
  }
  return "";
}

target::Module* RecordedHost::find(const target::MappingInfo& mapping) {
  if (mapping.path.empty() || (mapping.path == vdso && mapping.end <= UINT32_MAX)) return nullptr;
  const std::string build_id = mapping.build_id.empty() ? build_id_of(mapping.path) : mapping.build_id;
  target::Module*& module = by_identity_[{mapping.path, build_id, build_id.empty() ? mapping.inode : 0}];
  if (module != nullptr) {
    // perf reads a path's build id as it ends, whichever files the path has named before.
    Verdict& verdict = verdicts_[module->index];
    const bool is_other_file = mapping.inode != 0 && verdict.inode != 0 && mapping.inode != verdict.inode;
    if (is_other_file && module->binary) verdict.match = Match::replaced;
    return module;
  }
  Found found = !build_id.empty()      ? find_by_build_id(mapping.path, build_id)
                : mapping.path == vdso ? find_vdso_without_id()
                                       : find_by_path(mapping);
  verdicts_.push_back({found.match, mapping.inode});
  module = modules_.add(mapping.path, build_id, std::move(found.binary));
  module->is_unsupported = found.match == Match::unsupported;
  return module;
}

std::string RecordedHost::build_id_of(const std::string& path) const {
  const auto& build_ids = file_.description().build_ids;
  auto found = build_ids.find(path);
  if (found == build_ids.end()) found = build_ids.find(path + " (deleted)");
  return found != build_ids.end() && found->second.size() == 1 ? *found->second.begin() : "";
}

RecordedHost::Found RecordedHost::find_by_build_id(const std::string& path, const std::string& build_id) const {
  const auto is_right = [&](const Binary& binary) { return padded(binary.build_id()) == padded(build_id); };
  std::vector<std::string> candidates;
  if (const std::string cached = cache_folder_of(build_id); !cached.empty()) {
    candidates = {cached + (path == vdso ? "/vdso" : "/elf"),
                  cached};  // old caches have the file in the folder's place
  }
  if (path == vdso) {
    if (std::unique_ptr<Binary> own = own_vdso(); own && is_right(*own)) return {Match::certain, std::move(own)};
  } else {
    if (!sysroot_.empty()) candidates.push_back(sysroot_ + path);
    if (!sysroot_.empty()) candidates.push_back(fmt::format("{}/{}", sysroot_, base_name(path)));
    candidates.push_back(path);
  }
  Match failure = Match::missing;
  for (const std::string& candidate : candidates) {
    std::unique_ptr<FileBytes> file = load(candidate);
    if (!file) continue;
    std::unique_ptr<Binary> binary = parse(std::move(file));
    if (binary && is_right(*binary) && binary->has_code()) return {Match::certain, std::move(binary)};
    if (!binary && is_32_bit(candidate)) return {Match::unsupported};
    failure = std::min(failure, binary && !is_right(*binary) ? Match::other_build : Match::unreadable);
  }
  return {failure};
}

RecordedHost::Found RecordedHost::find_by_path(const target::MappingInfo& mapping) const {
  struct stat status = {};
  const bool in_sysroot = !sysroot_.empty() && stat((sysroot_ + mapping.path).c_str(), &status) == 0;
  if (!in_sysroot && stat(mapping.path.c_str(), &status) != 0) return {Match::missing};
  const std::string path = (in_sysroot ? sysroot_ : "") + mapping.path;
  std::unique_ptr<Binary> binary = parse(load(path));
  if (!binary) return {is_32_bit(path) ? Match::unsupported : Match::unreadable};

  const bool is_newer = status.st_mtim.tv_sec * second + status.st_mtim.tv_nsec > file_.written_unix_ns();
  if (binary->machine() != file_.description().machine) return {Match::changed};
  if (status.st_ino == mapping.inode && !is_newer) return {Match::certain, std::move(binary)};
  if (!could_be_mapped(*binary, mapping)) return {Match::changed};
  // The user vouches for a sysroot, whose files are copies with times of their own.
  if (!in_sysroot && (is_newer || is_from_another_system())) return {Match::changed};
  return {Match::unchecked, std::move(binary)};
}

bool RecordedHost::is_from_another_system() const {
  const Description& description = file_.description();
  const std::string kernel_id = build_id_of(std::string(target::kernel_path));
  const auto differs = [](const std::string& one, const std::string& other) {
    return !one.empty() && !other.empty() && one != other;
  };
  return description.machine != Description::host_machine() || differs(kernel_id, running_kernel_.build_id) ||
         differs(description.kernel_release, running_kernel_.release);
}

RecordedHost::Found RecordedHost::find_vdso_without_id() const {
  if (is_from_another_system()) return {Match::missing};
  return {file_.description().kernel_release.empty() ? Match::unchecked : Match::certain, own_vdso()};
}

std::vector<std::string> RecordedHost::notes(std::span<const profile::Module> used) const {
  std::set<std::pair<std::string_view, std::string_view>> matter;
  for (const profile::Module& module : used) matter.emplace(module.path, module.build_id);
  std::map<Match, std::vector<std::string>> paths;
  for (const target::Module& module : modules_.all()) {
    Match match = verdicts_[module.index].match;
    // In a pipe, a file's build id may come long after its mapping.
    if (const std::string late_id = build_id_of(module.path); match == Match::unchecked && !late_id.empty()) {
      match = padded(late_id) == padded(module.build_id) ? Match::certain : Match::disproved;
    }
    if (match == Match::certain || matter.erase({module.path, module.build_id}) == 0) continue;
    const bool names_id = match == Match::other_build;
    paths[match].push_back(names_id ? fmt::format("{} (recorded as {})", module.path, module.build_id) : module.path);
  }
  std::vector<std::string> notes;
  notes.reserve(paths.size());
  for (const auto& [match, list] : paths) notes.push_back(explain(match, list));
  return notes;
}

std::string RecordedHost::explain(Match match, const std::vector<std::string>& paths) {
  const size_t shown = std::min<size_t>(paths.size(), match == Match::missing ? 4 : 10);
  std::string list = fmt::format("{}", fmt::join(std::span(paths).first(shown), ", "));
  if (shown < paths.size()) list += fmt::format(" and {} more", paths.size() - shown);
  constexpr std::string_view cure =
      "Frames there have no names, and their callers may be missing. Give the recorded files with --sysroot DIR, or "
      "through 'perf archive'.";
  switch (match) {
    case Match::certain: break;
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
    case Match::unreadable:
      return fmt::format("Not used, as it is no readable 64-bit ELF program or library: {}.", list);
    case Match::unsupported: return fmt::format("Unsupported, as it is 32-bit: {}. Its samples keep their leaf.", list);
    case Match::missing: return fmt::format("Not found: {}. {}", list, cure);
    case Match::replaced:
      return fmt::format(
          "Frames may be wrong in {}: the path named more than one file, and perf kept one build id. Record with "
          "--buildid-mmap.",
          list);
    case Match::disproved:
      return fmt::format(
          "Frames may be wrong in {}: the file here has another build id, which the pipe gave too late. "
          "Record with --buildid-mmap, or to a file.",
          list);
  }
  return "";
}

}  // namespace unspool::sources::perf_data
