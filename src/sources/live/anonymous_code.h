#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "sources/event.h"
#include "target/module_store.h"

namespace unspool::sources {

// Finds out which of the executable memory of live processes holds a binary's code. It looks when they are sampled, as
// the code is there by then.
class AnonymousCode {
 public:
  explicit AnonymousCode(target::ModuleStore& modules) : modules_(modules) {}

  // Takes events in order. Returns the mappings that a sample needs first.
  std::vector<Event> follow(const Event& event);

 private:
  struct Unknown {
    target::MappingInfo memory;
    bool may_be_moved = true;
  };

  // A JIT compiler maps code all the time, and reading a process's mappings holds it up.
  struct Process {
    std::vector<Unknown> unknown;
    int readings_left = 8;
  };

  std::vector<Event> examine(const Event& event, Process& process);

  target::ModuleStore& modules_;
  std::unordered_map<uint32_t, Process> processes_;
};

}  // namespace unspool::sources
