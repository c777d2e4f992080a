#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>

namespace unspool::agent {

// The paths of cgroups, as /proc/PID/cgroup has them, by the ids that the kernel gives with samples.
class CgroupNames {
 public:
  // Looks only in `folder` and below or, if that is empty, everywhere.
  explicit CgroupNames(const std::string& folder);

  // Of a cgroup that existed at that time. One that has gone unseen is "[unknown]" below the folder. The id 0, and any
  // where the folder is of version 1, gets the path of the folder.
  const std::string& find(uint64_t id, uint64_t time_ns);

  // The id of a thread's cgroup, or 0 if that cannot be told. Nothing if it lies outside the folder.
  std::optional<uint64_t> id_of_thread(pid_t pid, pid_t tid);

  // Those that still exist are found again.
  void forget() {
    names_.clear();
    scanned_at_ns_ = 0;
  }

 private:
  std::string name_of(const std::string& folder) const;
  std::string find_namespace_root() const;

  std::string mount_;
  std::string folder_;
  std::string folder_name_;
  std::string unknown_name_;
  std::optional<std::string> namespace_root_;  // the folder that paths in /proc start from
  std::unordered_map<uint64_t, std::string> names_;
  uint64_t scanned_at_ns_ = 0;
};

}  // namespace unspool::agent
