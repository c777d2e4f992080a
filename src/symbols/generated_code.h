#pragma once

#include <map>
#include <optional>
#include <span>

#include "binary/origin.h"
#include "profile/profile.h"
#include "support/file.h"
#include "support/warning.h"
#include "target/procfs.h"

namespace unspool::symbols {

// Names generated code from perf maps and jitdump files. They are opened while their process runs, as it sees them, and
// read at the end: a runtime may buffer them until it exits.
class GeneratedCode {
 public:
  // For the processes of this machine, from now on.
  GeneratedCode();

  // For those of a recording made earlier, whose files are under this folder.
  explicit GeneratedCode(std::string root);

  // Both take origins by module id.
  void watch(std::span<const binary::Origin> origins);

  // `start_ns` is the start of the samples' times on the monotonic clock, if that is known.
  void name_frames(profile::Profile& profile, std::span<const binary::Origin> origins, std::optional<uint64_t> start_ns,
                   const Warn& warn);

 private:
  struct Source {
    target::ProcessFacts process;
    Descriptor root;  // if that is not ours
    Descriptor perf_map;
    Descriptor jitdump;
  };

  Source describe(pid_t pid) const;
  void open_files(const binary::Origin& origin, Source& source) const;

  bool is_live_;
  Descriptor root_;
  uint64_t start_unix_ns_ = 0;
  std::map<profile::ModuleId, Source> sources_;
};

}  // namespace unspool::symbols
