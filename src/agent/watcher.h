#pragma once

#include <string>
#include <vector>

#include "agent/cgroup_names.h"
#include "collect/collector.h"
#include "sources/engine.h"
#include "sources/live/live_host.h"
#include "store/fleet/window_maker.h"
#include "symbols/frame_namer.h"

namespace unspool::agent {

// Unwinds events into windows. All that it learns of processes, binaries and stacks only ever grows, so an agent
// replaces it from time to time.
class Watcher {
 public:
  Watcher(const sources::Scope& scope, uint32_t frequency_hz, symbols::FrameNamer::FindKernelFunction kernel,
          store::WindowMaker& maker);
  Watcher(const Watcher&) = delete;
  Watcher& operator=(const Watcher&) = delete;
  ~Watcher() { maker_.forget_profile(); }

  // Learns of the scope's processes from /proc.
  void describe_running_processes();

  void add(std::vector<sources::Event> events, uint64_t complete_until);

  // Nothing may be added after the last.
  store::Rows finish_window(store::SampleRow window, bool is_last);

  bool has_grown_large() const;

 private:
  void label_sample(const sources::Event& event);
  void count_samples();

  const sources::Scope scope_;
  store::WindowMaker& maker_;
  CgroupNames cgroups_;
  profile::Builder builder_;
  sources::LiveHost host_;
  collect::Collector collector_;
  symbols::FrameNamer namer_;
  std::vector<std::pair<std::string, std::string>> labels_;  // of the profile's samples: executable and cgroup
  uint64_t lost_before_ = 0;
  size_t first_module_count_ = 0;
  size_t row_count_ = 0;  // of the profile, weighted by their memory
};

}  // namespace unspool::agent
