#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "binary/debuginfod.h"
#include "binary/elf_file.h"
#include "support/warning.h"

namespace unspool::binary {

// Finds the files that belong to a build: in the user's folders, in /usr/lib/debug, beside the binary, and last by
// debuginfod. A file of another build is never given.
class FileFinder {
 public:
  // Throws Failure if one of the folders is none.
  FileFinder(std::vector<std::string> folders, Warn warn);

  void warn(const std::string& sentence) const { warn_(sentence); }

  void stay_on_this_machine() { may_fetch_ = false; }

  // `binary` is null if it is not at hand.
  std::optional<ElfFile> find_debug_file(const std::string& path, const std::string& build_id, const ElfFile* binary);

  // Nothing if it needs none. Throws Failure if that is missing.
  std::optional<ElfFile> find_supplement(const ElfFile& debug_file);

  // Without asking a server, unless `may_fetch`.
  std::optional<ElfFile> find_binary(const std::string& path, const std::string& build_id, bool may_fetch);

  // Whether debuginfod failed to say if it has a file of this build, which thus may exist.
  bool is_unanswered(const std::string& build_id) const { return unanswered_.contains(build_id); }

 private:
  using Test = std::function<bool(const ElfFile&)>;

  std::optional<ElfFile> open(const std::string& path);
  void warn_of_passed_over();
  std::optional<ElfFile> find_here(const std::string& build_id, const Test& serves);
  std::optional<ElfFile> follow_debug_link(const std::string& path, const ElfFile& binary);
  std::optional<ElfFile> fetch(Debuginfod::Kind kind, const std::string& build_id, const std::string& path);
  const std::multimap<std::string, std::string>& paths_by_build_id();

  std::vector<std::string> folders_;  // the user's, then the system's
  Warn warn_;
  std::string passed_over_;  // a sentence on the last file that this search could not use
  std::string last_told_;
  std::optional<std::multimap<std::string, std::string>> paths_by_build_id_;
  std::optional<Debuginfod> debuginfod_;
  bool may_fetch_ = Debuginfod::is_configured();
  bool has_given_up_ = false;
  std::set<std::string> told_failures_;
  std::set<std::string> unanswered_;  // build ids
};

}  // namespace unspool::binary
