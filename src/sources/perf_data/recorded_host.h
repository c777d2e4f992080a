#pragma once

#include "sources/host.h"
#include "sources/perf_data/recorded_modules.h"

namespace unspool::sources::perf_data {

// The machine that a perf.data was recorded on.
class RecordedHost final : public Host, public RecordedModules {
 public:
  using RecordedModules::RecordedModules;

  std::shared_ptr<target::Module> find_module(pid_t /*pid*/, const target::MappingInfo& mapping) override {
    return find(mapping);
  }

  void describe_process(pid_t pid, std::vector<Event>& events) override {
    if (pid == 0) events.push_back({.what = Renamed{"swapper"}});  // the idle task
  }

  bool is_live() const override { return false; }
};

}  // namespace unspool::sources::perf_data
