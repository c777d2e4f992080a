#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "support/file.h"

namespace unspool::target {

// A command, forked and held just before its exec, so that an engine can be set on it first. It keeps the signal
// mask, limits and descriptors of the moment it was made. If it is never released, it never runs.
class Child {
 public:
  explicit Child(const std::vector<std::string>& command);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  pid_t pid() const { return pid_; }

  // Returns once the command runs, with these NAME=VALUE settings added. Throws Failure if it cannot.
  void release(const std::vector<std::string>& environment = {});

  // The two halves of release(), for a tracer: between them it must see the child through any stop before the exec.
  void allow_exec(const std::vector<std::string>& environment = {});
  void await_exec();

  // Its exit status as a shell would give it, if it has ended.
  std::optional<int> status();

  // The signal that has ended it, or 0.
  int fatal_signal() const { return fatal_signal_; }

  // The name that it had when it ended.
  const std::string& last_name() const { return last_name_; }

  // Its CPU time and that of the children that it waited for, once it has ended.
  uint64_t cpu_ns() const { return cpu_ns_; }

 private:
  std::string program_;
  std::string last_name_;
  pid_t pid_ = 0;
  Descriptor channel_;
  std::optional<int> status_;
  int fatal_signal_ = 0;
  uint64_t cpu_ns_ = 0;
};

}  // namespace unspool::target
