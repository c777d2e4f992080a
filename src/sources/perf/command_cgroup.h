#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <utility>

#include "support/file.h"

namespace unspool::sources {

// A temporary cgroup below our own, for a command to run in. It has no controllers, so it limits and weighs nothing.
// At the end its processes go back to our cgroup, and it is removed.
class CommandCgroup {
 public:
  // Null if that is not allowed, or could change what the command does. It also removes those of killed recorders.
  static std::unique_ptr<CommandCgroup> create();
  CommandCgroup(const CommandCgroup&) = delete;
  CommandCgroup& operator=(const CommandCgroup&) = delete;
  ~CommandCgroup();

  int descriptor() const { return folder_.get(); }

  // It waits for an RCU grace period, which takes some milliseconds.
  bool take(pid_t pid) const;

 private:
  CommandCgroup(std::string path, Descriptor folder) : path_(std::move(path)), folder_(std::move(folder)) {}

  static std::unique_ptr<CommandCgroup> lock(const std::string& path);

  std::string path_;
  Descriptor folder_;  // locked for as long as its recorder lives
};

// Whether a process would notice, or be treated otherwise, if it ran in a new child of this cgroup v2 folder.
bool would_child_cgroup_differ(const std::string& folder);

}  // namespace unspool::sources
