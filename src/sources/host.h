#pragma once

#include <sys/types.h>

#include <vector>

#include "sources/event.h"
#include "target/module_store.h"

namespace unspool::sources {

// The machine that events come from, as far as it can still be asked: this one, or what a file tells of another.
class Host {
 public:
  virtual ~Host() = default;

  // Null for anonymous memory.
  virtual std::shared_ptr<target::Module> find_module(pid_t pid, const target::MappingInfo& mapping) = 0;

  // Appends the events that would have told of a process's threads and mappings.
  virtual void describe_process(pid_t pid, std::vector<Event>& events) = 0;

  // Whether the sampled threads still run, so that their memory can be read.
  virtual bool is_live() const = 0;
};

}  // namespace unspool::sources
