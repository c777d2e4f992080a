#pragma once

#include <string>
#include <vector>

#include "capture/collector.h"
#include "capture/engine.h"
#include "capture/live_host.h"
#include "fleet/cgroup_names.h"
#include "fleet/window_maker.h"
#include "symbols/frame_namer.h"

namespace unspool::fleet {

// Unwinds events into windows. All that it learns of processes, binaries and stacks only ever grows, so an agent
// replaces it from time to time.
class Watcher {
 public:
  Watcher(const capture::Scope& scope, uint32_t frequency_hz, symbols::FrameNamer::FindKernelFunction kernel,
          WindowMaker& maker);
  Watcher(const Watcher&) = delete;
  Watcher& operator=(const Watcher&) = delete;
  ~Watcher() { maker_.forget_profile(); }

  // Learns of the scope's processes from /proc.
  void describe_running_processes();

  void add(std::vector<capture::Event> events, uint64_t complete_until);

  // Nothing may be added after the last.
  Rows finish_window(SampleRow window, bool is_last);

  bool has_grown_large() const;

 private:
  void label_sample(const capture::Event& event);
  void count_samples();

  const capture::Scope scope_;
  WindowMaker& maker_;
  CgroupNames cgroups_;
  profile::Builder builder_;
  capture::LiveHost host_;
  capture::Collector collector_;
  symbols::FrameNamer namer_;
  std::vector<std::pair<std::string, std::string>> labels_;  // of the profile's samples: executable and cgroup
  uint64_t lost_before_ = 0;
  size_t first_module_count_ = 0;
  size_t row_count_ = 0;  // of the profile, weighted by their memory
};

}  // namespace unspool::fleet
