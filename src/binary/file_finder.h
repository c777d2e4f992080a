#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "binary/debuginfod.h"
#include "binary/wanted_file.h"
#include "support/warning.h"

namespace unspool::binary {

// Finds binaries and their debug files, for every command. It never gives a file that is known to differ.
//
// By path:     the process's root, the sysroot (whole path, then name alone), our root, links in /proc, other roots.
// By build id: perf's cache, the user's debug folders, /usr/lib/debug in each of those roots, and last debuginfod.
class FileFinder {
 public:
  // Throws Failure if one of the folders is none.
  explicit FileFinder(std::vector<std::string> debug_folders = {}, Warn warn = {}, std::string sysroot = "");

  void warn(const std::string& sentence);
  void disable_debuginfod() { uses_debuginfod_ = false; }

  // On this machine, and without a warning.
  FoundFile find_binary(const WantedFile& wanted);

  // The same, and then by debuginfod. Null if there is none.
  std::shared_ptr<Binary> find_or_download_binary(const WantedFile& wanted);

  // One with DWARF, or else with symbols, or else the binary's MiniDebugInfo. `binary` is null if it is not at hand.
  std::optional<ElfFile> find_debug_file(const std::string& path, const std::string& build_id, const ElfFile* binary);
  std::optional<ElfFile> read_mini_debug_info(const ElfFile& binary);

  // The same if the binary is stripped, and otherwise nothing.
  std::optional<ElfFile> find_symbol_file(const ElfFile& binary);

  // The part that dwz has split off, if there is one. Throws Failure if that is missing.
  std::optional<ElfFile> find_supplement(const ElfFile& debug_file);

  // Where the .dwo or .dwp file at `path` may be. Such a file has no build id; its units have ids of their own.
  std::vector<Candidate> split_dwarf_candidates(const std::string& path, const RootedPath& binary) const;

  // Whether debuginfod failed to say if it has a file of this build, which thus may exist.
  bool is_unanswered(const std::string& build_id) const { return unanswered_.contains(build_id); }

 private:
  std::vector<Candidate> candidates_by_path(const std::string& path, const Root& root) const;
  std::vector<Candidate> candidates_by_debug_link(const std::string& path, const ElfFile& binary) const;
  bool search_by_build_id(const WantedFile& wanted, FoundFile& best);
  const std::multimap<std::string, std::string>& paths_by_build_id();
  std::optional<ElfFile> download(Debuginfod::Kind kind, const WantedFile& wanted);

  std::vector<std::string> debug_folders_;
  Warn warn_;
  std::string sysroot_;
  std::set<std::string> warnings_;
  std::optional<std::multimap<std::string, std::string>> paths_by_build_id_;  // in the debug folders
  std::optional<Debuginfod> debuginfod_;
  bool uses_debuginfod_ = Debuginfod::is_configured();
  bool has_given_up_ = false;
  std::set<std::string> unanswered_;  // build ids
};

// The folder in which perf's cache keeps the files of one build. Empty if there is none.
std::string perf_cache_folder(const std::string& build_id);

}  // namespace unspool::binary
