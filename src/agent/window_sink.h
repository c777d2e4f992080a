#pragma once

#include <cstdint>
#include <vector>

#include "agent/cgroup_names.h"
#include "collect/collector.h"
#include "collect/generated_code.h"
#include "profile/sink.h"
#include "store/fleet/window_maker.h"

namespace unspool::agent {

// Adds a collector's samples to the current window, by executable and cgroup.
class WindowSink final : public profile::Sink {
 public:
  // Neither is used before the first flush.
  WindowSink(collect::Collector& collector, CgroupNames& cgroups) : collector_(collector), cgroups_(cgroups) {}

  void flush(profile::Profile& profile) override;

  // A sample in generated code gets the names that held at its time. Those are read for many at once, so it is in the
  // window only after this call.
  void name_generated_code();

  // For when the profile has been cleared. Cgroups come and go, so their names are dropped too.
  void forget_profile() {
    windows_.forget_profile();
    cgroups_.forget();
    generated_code_.forget();
  }

  store::WindowMaker& windows() { return windows_; }

 private:
  void add(const profile::Sample& sample, const std::string& cgroup);

  collect::Collector& collector_;
  CgroupNames& cgroups_;
  store::WindowMaker windows_;
  collect::ContinuousGeneratedCode generated_code_;
  std::vector<profile::Sample> held_;
  std::vector<const std::string*> held_cgroups_;  // of each of those
};

}  // namespace unspool::agent
