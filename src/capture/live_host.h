#pragma once

#include "capture/host.h"
#include "capture/running_processes.h"

namespace unspool::capture {

class LiveHost final : public Host {
 public:
  process::Module* find_module(pid_t pid, const process::MappingInfo& mapping) override {
    return modules_.find(pid, mapping);
  }

  void describe_process(pid_t pid, std::vector<Event>& events) override { capture::describe_process(pid, events); }
  bool is_live() const override { return true; }

  const std::deque<process::Module>& modules() const { return modules_.modules(); }

 private:
  process::ModuleStore modules_;
};

}  // namespace unspool::capture
