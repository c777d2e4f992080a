#pragma once

#include "sources/host.h"
#include "sources/live/running_processes.h"

namespace unspool::sources {

class LiveHost final : public Host {
 public:
  std::shared_ptr<target::Module> find_module(pid_t pid, const target::MappingInfo& mapping) override {
    return modules_.find(pid, mapping);
  }

  void describe_process(pid_t pid, std::vector<Event>& events) override { sources::describe_process(pid, events); }
  bool is_live() const override { return true; }

  target::ModuleStore& store() { return modules_; }
  const target::ModuleStore& store() const { return modules_; }

 private:
  target::ModuleStore modules_;
};

}  // namespace unspool::sources
