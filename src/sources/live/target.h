#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sources/engine.h"
#include "support/file.h"
#include "target/child.h"
#include "target/process_handle.h"

namespace unspool::sources {

// One of the first four.
struct TargetOptions {
  std::vector<std::string> command;
  std::vector<pid_t> pids;
  std::string cgroup;
  bool whole_machine = false;
  std::optional<uint64_t> duration_ns;
};

// What is recorded, and the question of when that is over: when it ends, when the time is up, or at Ctrl-C. It takes
// over the ending signals, so it must be made before any other thread starts.
class Target {
 public:
  explicit Target(const TargetOptions& options);

  Scope scope() const;
  std::string description() const;

  // Lets the command run, and starts the clock.
  void start(const std::vector<std::string>& environment);

  // Sleeps until one of `descriptors` is readable or `timeout_ns` has passed. False once the recording should end.
  bool wait(const std::vector<int>& descriptors, uint64_t timeout_ns);

  // Takes the events of each drain. A command that has ended is followed into the background: its daemon to its end
  // and, with a duration, whatever it has left running.
  void follow(std::span<const Event> events, const Engine& engine);

  // A sentence on what the command has left running, if anything.
  std::optional<std::string> note_on_survivors();

  // Ends a command that is still running, and gives the status that the tool should exit with.
  int finish();

  // Instead of that, when the recording has failed. A command is left to run, and this says so.
  void abandon();

  const target::Child* command() const { return child_ ? &*child_ : nullptr; }
  uint64_t cpu_ns() const { return child_ ? child_->cpu_ns() : 0; }

 private:
  void handle_signals();
  bool has_ended();
  bool add_descendants(std::span<const Event> events);
  std::vector<pid_t> find_survivors();

  TargetOptions options_;
  std::optional<target::Child> child_;
  Descriptor signals_;
  // The attached processes, of which the first is watched until it ends.
  std::map<pid_t, target::ProcessHandle> attached_;
  uint64_t deadline_ns_ = UINT64_MAX;
  bool interrupted_ = false;
  // From events, since /proc cannot list them once their parent has ended. The Unix time at which each was seen tells
  // it from a later process with its id.
  std::map<pid_t, uint64_t> descendants_;
  size_t prune_at_ = 4096;
  std::optional<uint64_t> none_to_follow_since_ns_;
  bool is_in_background_ = false;
  bool is_over_ = false;  // for a command: nothing is left to follow
};

}  // namespace unspool::sources
