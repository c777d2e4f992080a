#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>

#include "profile/sink.h"
#include "store/fleet/window_maker.h"

namespace unspool::agent {

// The paths of cgroups, as /proc/PID/cgroup has them, by the ids that the kernel gives with samples.
class CgroupNames {
 public:
  // Looks only in `folder` and below or, if that is empty, everywhere.
  explicit CgroupNames(const std::string& folder);

  // One that has gone already, or is of version 1, gets the path of the folder.
  const std::string& find(uint64_t id);

  // Those that still exist are found again.
  void forget() {
    names_.clear();
    scanned_at_ns_ = 0;
  }

 private:
  void scan();

  std::string mount_;
  std::string folder_;
  std::string folder_name_;
  std::unordered_map<uint64_t, std::string> names_;
  uint64_t scanned_at_ns_ = 0;
};

// Adds samples to the current window, by executable and cgroup.
class WindowSink final : public profile::Sink {
 public:
  // The cgroup that is sampled, or empty for the whole machine.
  explicit WindowSink(const std::string& folder) : cgroups_(folder) {}

  void flush(profile::Profile& profile) override;

  // For when the profile has been cleared. Cgroups come and go, so their names are dropped too.
  void forget_profile() {
    windows_.forget_profile();
    cgroups_.forget();
  }

  store::WindowMaker& windows() { return windows_; }

 private:
  CgroupNames cgroups_;
  store::WindowMaker windows_;
};

}  // namespace unspool::agent
