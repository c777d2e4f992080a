#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "profile/profile.h"
#include "sources/perf_data/file.h"
#include "target/kernel_identity.h"
#include "target/module_store.h"

namespace unspool::sources::perf_data {

// perf's cache keeps the files of one build in this folder. Empty if there is no cache.
std::string cache_folder_of(const std::string& build_id);

// The machine that a perf.data was recorded on. Its files are sought in perf's cache, under a sysroot and at their own
// paths. One that is known to differ from the recorded file is never used.
class RecordedHost {
 public:
  RecordedHost(File& file, std::string sysroot) : file_(file), sysroot_(std::move(sysroot)) {}

  target::Module* find(const target::MappingInfo& mapping);

  // Empty if the recording gives none, or several.
  std::string build_id_of(const std::string& path) const;

  // Sentences on those of the modules in `used` that were not found, or not for certain.
  std::vector<std::string> notes(std::span<const profile::Module> used) const;

 private:
  enum class Match : uint8_t {
    certain,
    unchecked,
    other_build,
    changed,
    unreadable,
    unsupported,
    missing,
    disproved,
    replaced
  };

  struct Found {
    Match match = Match::missing;
    std::unique_ptr<binary::Binary> binary;
  };

  struct Verdict {
    Match match;
    uint64_t inode;  // of the first mapping
  };

  Found find_by_build_id(const std::string& path, const std::string& build_id) const;
  Found find_by_path(const target::MappingInfo& mapping) const;
  bool is_from_another_system() const;
  Found find_vdso_without_id() const;
  static std::string explain(Match match, const std::vector<std::string>& paths);

  File& file_;
  const std::string sysroot_;
  const target::KernelIdentity running_kernel_ = target::running_kernel();
  target::ModuleList modules_;
  std::vector<Verdict> verdicts_;                                                          // by module index
  std::map<std::tuple<std::string, std::string, uint64_t>, target::Module*> by_identity_;  // path, build id, inode
};

}  // namespace unspool::sources::perf_data
