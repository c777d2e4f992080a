#include "binary/file_finder.h"

#include <unistd.h>
#include <zlib.h>

#include <filesystem>
#include <utility>

#include "support/failure.h"
#include "support/text.h"
#include "support/untrusted_path.h"

namespace unspool::binary {
namespace {

namespace fs = std::filesystem;

constexpr const char* system_folder = "/usr/lib/debug";

// An id may come from a damaged recording, and becomes part of paths and URLs.
bool is_usable_id(const std::string& id) {
  constexpr size_t longest = 128;
  return id.size() > 2 && id.size() <= longest && id.size() % 2 == 0 &&
         id.find_first_not_of("0123456789abcdef") == std::string::npos;
}

bool has_code(const ElfFile& file) { return !file.sections.find(".text").bytes.empty(); }

uint32_t checksum_of(const ElfFile& file) {
  return static_cast<uint32_t>(crc32_z(0, file.bytes->bytes().data, file.bytes->bytes().size));
}

}  // namespace

FileFinder::FileFinder(std::vector<std::string> folders, Warn warn)
    : folders_(std::move(folders)), warn_(std::move(warn)) {
  for (std::string& folder : folders_) {
    std::error_code ignored;
    if (access(folder.c_str(), F_OK) != 0 && errno == EACCES)
      throw Failure("cannot read --debug-dir '{}': {}", folder, error_text());
    if (!fs::is_directory(folder, ignored)) throw Failure("--debug-dir '{}' is not a folder", folder);
    // The user vouches for the links on the way to it, but not for those in it.
    if (!open_untrusted_path(folder) && errno == ELOOP) folder = fs::canonical(folder, ignored);
  }
  folders_.emplace_back(system_folder);
}

std::optional<ElfFile> FileFinder::find_debug_file(const std::string& path, const std::string& build_id,
                                                   const ElfFile* binary) {
  passed_over_.clear();
  std::optional<ElfFile> found = find_here(build_id, &ElfFile::has_dwarf);
  if (!found && binary != nullptr) found = follow_debug_link(path, *binary);
  if (!found) found = fetch(Debuginfod::Kind::debug_file, build_id, path);
  if (!found) found = find_here(build_id, &ElfFile::has_full_symbols);
  if (!found) warn_of_passed_over();
  return found;
}

std::optional<ElfFile> FileFinder::find_supplement(const ElfFile& debug_file) {
  const ElfFile::Link link = debug_file.supplement_link();
  if (link.path.empty()) return std::nullopt;
  passed_over_.clear();
  std::error_code ignored;
  // A relative link counts from the real file, which the tree of build ids only points to.
  std::optional<ElfFile> found = open(fs::canonical(debug_file.path, ignored).parent_path() / link.path);
  if (found && found->build_id == link.id) return found;
  found = find_here(link.id, [](const ElfFile&) { return true; });
  if (!found) found = fetch(Debuginfod::Kind::debug_file, link.id, link.path);
  if (found) return found;
  if (is_unanswered(link.id)) {
    unanswered_.insert(debug_file.build_id);
    throw Failure("its supplement {} is not here, and debuginfod has failed", link.path);
  }
  if (!passed_over_.empty()) throw Failure("its supplement {}", passed_over_);
  throw Failure("its supplement {} is missing, or of another build", link.path);
}

std::optional<ElfFile> FileFinder::find_binary(const std::string& path, const std::string& build_id, bool may_fetch) {
  if (!is_usable_id(build_id)) return std::nullopt;
  passed_over_.clear();
  std::optional<ElfFile> found = open(path);
  if (found && found->build_id == build_id) return found;
  found = find_here(build_id, has_code);
  if (found || !may_fetch) return found;
  found = fetch(Debuginfod::Kind::binary, build_id, path);
  if (!found) warn_of_passed_over();
  return found;
}

std::optional<ElfFile> FileFinder::open(const std::string& path) {
  errno = 0;
  std::optional<ElfFile> file = ElfFile::open(path);
  if (!file && errno == ELOOP) passed_over_ = fmt::format("{} is not read, since {}", path, behind_foreign_link);
  if (!file || !file->is_cut_short()) return file;
  passed_over_ = fmt::format("{} is not used: it is cut short", path);
  return std::nullopt;
}

void FileFinder::warn_of_passed_over() {
  if (!passed_over_.empty() && std::exchange(last_told_, passed_over_) != passed_over_) warn(passed_over_ + ".");
}

std::optional<ElfFile> FileFinder::find_here(const std::string& build_id, const Test& serves) {
  if (!is_usable_id(build_id)) return std::nullopt;
  std::optional<ElfFile> found;
  const auto is_it = [&](const std::string& path) {
    found = open(path);
    return found && found->build_id == build_id && serves(*found);
  };
  for (const std::string& folder : folders_) {
    const std::string stem = fmt::format("{}/.build-id/{}/{}", folder, build_id.substr(0, 2), build_id.substr(2));
    if (is_it(stem + ".debug") || is_it(stem)) return found;
  }
  for (auto [entry, end] = paths_by_build_id().equal_range(build_id); entry != end; ++entry) {
    if (is_it(entry->second)) return found;
  }
  return std::nullopt;
}

std::optional<ElfFile> FileFinder::follow_debug_link(const std::string& path, const ElfFile& binary) {
  const ElfFile::Link link = binary.debug_link();
  if (link.path.empty()) return std::nullopt;
  const std::string home = fs::path(path).parent_path();
  std::vector<std::string> places = {home, home + "/.debug"};
  for (const std::string& folder : folders_) places.insert(places.end(), {folder + home, folder});
  for (const std::string& place : places) {
    const std::string candidate = fmt::format("{}/{}", place, link.path);
    if (candidate == path) continue;
    std::optional<ElfFile> file = open(candidate);
    if (file && (binary.build_id.empty() ? checksum_of(*file) == link.checksum : file->build_id == binary.build_id)) {
      return file;
    }
    if (file || open_untrusted_path(candidate))
      passed_over_ = fmt::format("{} is not used: it is damaged, or of another build than {}", candidate, path);
  }
  return std::nullopt;
}

std::optional<ElfFile> FileFinder::fetch(Debuginfod::Kind kind, const std::string& build_id, const std::string& path) {
  if (!may_fetch_ || !is_usable_id(build_id)) return std::nullopt;
  Debuginfod::Answer answer;
  if (!has_given_up_) {
    try {
      if (!debuginfod_) debuginfod_.emplace();
      answer = debuginfod_->fetch(kind, build_id, base_name(path));
    } catch (const Failure& failure) {
      answer = {.failure = failure.what(), .is_worth_asking_on = false};
    }
    if (answer.failure.empty()) return std::move(answer.file);
    has_given_up_ = !answer.is_worth_asking_on;
    if (told_failures_.insert(answer.failure).second) {
      warn(fmt::format("debuginfod {}, so names may be missing: {}.",
                       has_given_up_ ? "is not asked again" : "has failed", answer.failure));
    }
  }
  unanswered_.insert(build_id);
  return std::nullopt;
}

// Only the user's folders are searched in full: the system's is laid out by build id.
const std::multimap<std::string, std::string>& FileFinder::paths_by_build_id() {
  if (paths_by_build_id_) return *paths_by_build_id_;
  paths_by_build_id_.emplace();
  for (size_t i = 0; i + 1 < folders_.size(); ++i) {
    std::error_code error;
    fs::recursive_directory_iterator entry(folders_[i], fs::directory_options::skip_permission_denied, error);
    for (; !error && entry != fs::end(entry); entry.increment(error)) {
      if (const std::optional<ElfFile> file = ElfFile::open(entry->path())) {
        paths_by_build_id_->emplace(file->build_id, file->path);
      }
    }
  }
  return *paths_by_build_id_;
}

}  // namespace unspool::binary
