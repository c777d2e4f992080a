#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>

#include "sources/engine.h"
#include "support/warning.h"

namespace unspool::agent {

// Keeps an engine on the agent's scope. A service that restarts gets a new cgroup of the same name, which takes a new
// engine. If that does not start it is tried again, ever more seldom.
class ScopeSampler {
 public:
  // Throws Failure if the first engine does not start.
  ScopeSampler(sources::Scope scope, sources::SamplingOptions options, const Warn& warn);

  // It stays valid until the next follow_cgroup().
  sources::Engine& engine() const { return *engine_; }

  // To be called often, and right after a drain. True if it has started an engine, or tried to, which takes time.
  bool follow_cgroup();

  // Whether the last try has failed, so that nothing is sampled.
  bool is_out() const { return outage_.has_value(); }

  // Says what went unsampled, if a restart is still failing.
  void finish();

  // The samples that new cgroups would have given before an engine was on them, since the last call.
  uint64_t take_missed_samples();

 private:
  struct Outage {
    uint64_t since_ns = 0;
    std::string cause;    // of the last failure
    uint64_t cpu_ns = 0;  // that the cgroup has used since
    uint64_t pause_ns = 0;
    uint64_t retry_at_ns = 0;
  };

  ino_t find_cgroup() const;
  void restart();
  void count_missed_time();
  std::string describe_outage() const;

  const sources::Scope scope_;
  const sources::SamplingOptions options_;
  const Warn& warn_;
  ino_t cgroup_ = find_cgroup();  // 0 for the whole machine, and while the cgroup is gone
  std::unique_ptr<sources::Engine> engine_;
  std::optional<Outage> outage_;
  uint64_t counted_ns_ = 0;  // of the cgroup's CPU time
  uint64_t missed_ns_ = 0;
};

}  // namespace unspool::agent
