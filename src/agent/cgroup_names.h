#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>

namespace unspool::agent {

// The paths of cgroups, as /proc/PID/cgroup has them, by the ids that the kernel gives with samples.
class CgroupNames {
 public:
  // Looks only in `folder` and below or, if that is empty, everywhere.
  explicit CgroupNames(const std::string& folder);

  // One that has gone already, or is of version 1, gets the path of the folder.
  const std::string& find(uint64_t id);

 private:
  void scan();

  std::string mount_;
  std::string folder_;
  std::string folder_name_;
  std::unordered_map<uint64_t, std::string> names_;
  uint64_t scanned_at_ns_ = 0;
};

}  // namespace unspool::agent
