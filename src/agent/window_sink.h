#pragma once

#include <string>

#include "agent/cgroup_names.h"
#include "profile/sink.h"
#include "store/fleet/window_maker.h"

namespace unspool::agent {

// Adds samples to the current window, by executable and cgroup.
class WindowSink final : public profile::Sink {
 public:
  // The cgroup that is sampled, or empty for the whole machine.
  explicit WindowSink(const std::string& folder) : cgroups_(folder) {}

  void flush(profile::Profile& profile) override;

  store::WindowMaker& windows() { return windows_; }

 private:
  CgroupNames cgroups_;
  store::WindowMaker windows_;
};

}  // namespace unspool::agent
