#include "binary/file_finder.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <utility>

#include "support/failure.h"
#include "support/text.h"
#include "support/untrusted_path.h"

namespace unspool::binary {
namespace {

namespace fs = std::filesystem;
using Kind = Candidate::Kind;

constexpr const char* system_folder = "/usr/lib/debug";

// An id may come from a damaged recording, and becomes part of paths and URLs.
bool is_usable_id(const std::string& id) {
  constexpr size_t longest = 128;
  return id.size() > 2 && id.size() <= longest && id.size() % 2 == 0 &&
         id.find_first_not_of("0123456789abcdef") == std::string::npos;
}

std::string build_id_path(const std::string& folder, const std::string& id) {
  return fmt::format("{}/.build-id/{}/{}", folder, id.substr(0, 2), id.substr(2));
}

// Leaves in `best` the first candidate that is accepted, or else the most informative rejection so far.
bool search(const std::vector<Candidate>& candidates, const WantedFile& wanted, FoundFile& best) {
  for (const Candidate& candidate : candidates) {
    if (FoundFile found = open_candidate(candidate, wanted); found.match < best.match) best = std::move(found);
    if (best) return true;
  }
  return false;
}

}  // namespace

std::string perf_cache_folder(const std::string& build_id) {
  const char* chosen = secure_getenv("PERF_BUILDID_DIR");
  const char* home = secure_getenv("HOME");
  if (!is_usable_id(build_id) || (chosen == nullptr && home == nullptr)) return "";
  for (const std::string& id : {build_id, padded_build_id(build_id)}) {
    std::string folder = build_id_path(chosen != nullptr ? chosen : std::string(home) + "/.debug", id);
    if (access(folder.c_str(), F_OK) == 0) return folder;
  }
  return "";
}

FileFinder::FileFinder(std::vector<std::string> debug_folders, Warn warn, std::string sysroot)
    : debug_folders_(std::move(debug_folders)), warn_(std::move(warn)), sysroot_(std::move(sysroot)) {
  for (std::string& folder : debug_folders_) {
    std::error_code ignored;
    if (access(folder.c_str(), F_OK) != 0 && errno == EACCES)
      throw Failure("cannot read --debug-dir '{}': {}", folder, error_text());
    if (!fs::is_directory(folder, ignored)) throw Failure("--debug-dir '{}' is not a folder", folder);
    // The user vouches for the links on the way to it, but not for those in it.
    if (!open_untrusted_path(folder) && errno == ELOOP) folder = fs::canonical(folder, ignored);
  }
}

void FileFinder::warn(const std::string& sentence) {
  if (warn_ && warnings_.insert(sentence).second) warn_(sentence);
}

FoundFile FileFinder::find_binary(const WantedFile& wanted) {
  FoundFile best;
  if (wanted.build_id.empty() && std::holds_alternative<std::monostate>(wanted.otherwise)) return best;
  if (wanted.path != vdso_path && search(candidates_by_path(wanted.path, wanted.root), wanted, best)) return best;
  std::vector<Candidate> others;
  others.reserve(wanted.proc_links.size() + wanted.other_roots.size());
  for (const std::string& link : wanted.proc_links) others.push_back({{nullptr, link}, Kind::proc_link});
  for (const Root& root : wanted.other_roots) others.push_back({{root, wanted.path}});
  if (!search(others, wanted, best)) search_by_build_id(wanted, best);
  return best;
}

std::shared_ptr<Binary> FileFinder::find_or_download_binary(const WantedFile& wanted) {
  const FoundFile found = find_binary(wanted);
  if (found) return found.binary;
  if (const std::optional<ElfFile> file = download(Debuginfod::Kind::binary, wanted)) {
    try {
      return std::make_shared<Binary>(*file);
    } catch (const Failure& failure) {
      warn(fmt::format("{}.", failure.what()));
    }
  }
  if (const std::string reason = why_not_read(found); !reason.empty()) warn(reason + ".");
  return nullptr;
}

std::optional<ElfFile> FileFinder::find_debug_file(const std::string& path, const std::string& build_id,
                                                   const ElfFile* binary) {
  WantedFile wanted = {.contents = Contents::dwarf, .path = path, .build_id = build_id};
  std::vector<Candidate> linked;
  if (binary != nullptr) {
    wanted.otherwise = Checksum{binary->debug_link().checksum};
    wanted.root = binary->location().root;
    linked = candidates_by_debug_link(path, *binary);
  }
  FoundFile best;
  if (search_by_build_id(wanted, best) || search(linked, wanted, best)) return best.file;
  if (std::optional<ElfFile> file = download(Debuginfod::Kind::debug_file, wanted)) return file;
  wanted.contents = Contents::symbols;
  if (search_by_build_id(wanted, best) || search(linked, wanted, best)) return best.file;

  if (const std::string reason = why_not_read(best); !reason.empty()) {
    warn(reason + ".");
  } else if (best.match != Match::missing) {
    warn(fmt::format("{} is not used: it is damaged, or of another build than {}.", best.path, path));
  }
  return binary != nullptr ? read_mini_debug_info(*binary) : std::nullopt;
}

std::optional<ElfFile> FileFinder::read_mini_debug_info(const ElfFile& binary) {
  if (!binary.has_mini_debug_info()) return std::nullopt;
  std::optional<ElfFile> file = binary.mini_debug_info();
  if (!file) {
    warn(fmt::format("{} lacks some names: its MiniDebugInfo is damaged, or too large to decompress.",
                     binary.location().path));
  }
  return file;
}

std::optional<ElfFile> FileFinder::find_symbol_file(const ElfFile& binary) {
  if (binary.has_full_symbols()) return std::nullopt;
  return find_debug_file(binary.location().path, binary.build_id(), &binary);
}

std::optional<ElfFile> FileFinder::find_supplement(const ElfFile& debug_file) {
  const ElfFile::Link link = debug_file.supplement_link();
  if (link.path.empty()) return std::nullopt;
  // A relative link counts from the real file, which the tree of build ids only points to.
  const RootedPath place = debug_file.location().without_links().sibling(link.path);
  const WantedFile wanted = {.contents = Contents::any, .path = link.path, .build_id = link.id, .root = place.root};
  FoundFile best;
  if (search(candidates_by_path(place.path, place.root), wanted, best) || search_by_build_id(wanted, best))
    return best.file;
  if (std::optional<ElfFile> file = download(Debuginfod::Kind::debug_file, wanted)) return file;
  if (is_unanswered(link.id)) {
    unanswered_.insert(debug_file.build_id());
    throw Failure("its supplement {} is not here, and debuginfod has failed", link.path);
  }
  if (const std::string reason = why_not_read(best); !reason.empty()) throw Failure("its supplement {}", reason);
  throw Failure("its supplement {} is missing, or of another build", link.path);
}

std::vector<Candidate> FileFinder::split_dwarf_candidates(const std::string& path, const RootedPath& binary) const {
  std::vector<Candidate> candidates = candidates_by_path(path, binary.root);
  if (const std::string beside = binary.sibling(base_name(path)).path; beside != path)
    std::ranges::move(candidates_by_path(beside, binary.root), std::back_inserter(candidates));
  for (const std::string& folder : debug_folders_)
    candidates.push_back({{nullptr, fmt::format("{}/{}", folder, base_name(path))}});
  return candidates;
}

std::vector<Candidate> FileFinder::candidates_by_path(const std::string& path, const Root& root) const {
  std::vector<Candidate> candidates;
  if (root) candidates.push_back({{root, path}, Kind::own_root});
  if (!sysroot_.empty()) {
    candidates.push_back({{nullptr, sysroot_ + (path.starts_with('/') ? "" : "/") + path}, Kind::sysroot});
    candidates.push_back({{nullptr, fmt::format("{}/{}", sysroot_, base_name(path))}, Kind::sysroot});
  }
  candidates.push_back({{nullptr, path}});
  return candidates;
}

// The places where gdb looks.
std::vector<Candidate> FileFinder::candidates_by_debug_link(const std::string& path, const ElfFile& binary) const {
  const std::string name = binary.debug_link().path;
  if (name.empty()) return {};
  const std::string home = fs::path(path).parent_path();
  std::vector<Candidate> candidates;
  for (const std::string& folder : {home, home + "/.debug", system_folder + home, std::string(system_folder)}) {
    if (const std::string linked = fmt::format("{}/{}", folder, name); linked != path)
      std::ranges::move(candidates_by_path(linked, binary.location().root), std::back_inserter(candidates));
  }
  for (const std::string& folder : debug_folders_) {
    for (const std::string& place : {folder + home, folder})
      candidates.push_back({{nullptr, fmt::format("{}/{}", place, name)}});
  }
  return candidates;
}

bool FileFinder::search_by_build_id(const WantedFile& wanted, FoundFile& best) {
  const std::string& id = wanted.build_id;
  if (!is_usable_id(id)) return false;
  std::vector<Candidate> candidates;
  const auto add = [&](const RootedPath& location) { candidates.push_back({location, Kind::by_build_id}); };
  if (const std::string cached = perf_cache_folder(id); !cached.empty()) {
    // Old caches have the file in the folder's place.
    for (const char* name : {"/elf", "/vdso", "/debug", ""}) add({nullptr, cached + name});
  }
  for (const char* suffix : {".debug", ""}) {
    for (const std::string& folder : debug_folders_) add({nullptr, build_id_path(folder, id) + suffix});
    for (const Candidate& system : candidates_by_path(build_id_path(system_folder, id) + suffix, wanted.root))
      add(system.location);
  }
  if (search(std::exchange(candidates, {}), wanted, best)) return true;
  for (auto [entry, end] = paths_by_build_id().equal_range(padded_build_id(id)); entry != end; ++entry)
    add({nullptr, entry->second});
  return search(candidates, wanted, best);
}

// Only the user's folders are searched in full: the system's is laid out by build id.
const std::multimap<std::string, std::string>& FileFinder::paths_by_build_id() {
  if (paths_by_build_id_) return *paths_by_build_id_;
  paths_by_build_id_.emplace();
  for (const std::string& folder : debug_folders_) {
    std::error_code error;
    fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied, error);
    for (; !error && entry != fs::end(entry); entry.increment(error)) {
      if (const std::optional<ElfFile> file = ElfFile::open({nullptr, entry->path()}))
        paths_by_build_id_->emplace(padded_build_id(file->build_id()), entry->path());
    }
  }
  return *paths_by_build_id_;
}

std::optional<ElfFile> FileFinder::download(Debuginfod::Kind kind, const WantedFile& wanted) {
  if (!uses_debuginfod_ || !is_usable_id(wanted.build_id)) return std::nullopt;
  if (!has_given_up_) {
    Debuginfod::Answer answer;
    try {
      if (!debuginfod_) debuginfod_.emplace();
      answer = debuginfod_->fetch(kind, wanted.build_id, base_name(wanted.path));
    } catch (const Failure& failure) {
      answer = {.failure = failure.what(), .should_ask_again = false};
    }
    if (answer.failure.empty()) return std::move(answer.file);
    has_given_up_ = !answer.should_ask_again;
    warn(fmt::format("debuginfod {}, so names may be missing: {}.", has_given_up_ ? "is not asked again" : "has failed",
                     answer.failure));
  }
  unanswered_.insert(wanted.build_id);
  return std::nullopt;
}

}  // namespace unspool::binary
