#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <random>
#include <span>
#include <unordered_map>
#include <vector>

#include "agent/cgroup_names.h"
#include "sources/engine.h"

namespace unspool::agent {

// Samples the time that threads are blocked by looking at them through /proc. It stops none, and adds nothing to their
// context switches.
//
// Each period has one round, at a random moment. A round looks at a few of the scope's threads, chosen at random, and
// each of those stands for its share of them all. So every blocked moment of every thread has the same expected weight.
class WaitPoller {
 public:
  static constexpr uint32_t frequency_hz = 10;
  static constexpr size_t threads_per_round = 10;

  // Gets a Sampled whose count is in periods, and a test of whether its thread has still not run since.
  using TakeWait = std::function<void(sources::Event&, const std::function<bool()>& has_not_run)>;

  WaitPoller(sources::Scope scope, CgroupNames& cgroups, uint64_t seed);

  // Takes events in order of time. They tell of the threads that start and end between two listings.
  void follow(std::span<const sources::Event> events);

  uint64_t next_round_ns() const { return next_round_ns_; }

  // A late round stands for those that were missed too, unless that was a stall.
  void run_round(const TakeWait& take);

 private:
  struct Thread {
    pid_t pid = 0;
    pid_t tid = 0;
  };

  struct Choice {
    Thread thread;
    uint64_t periods = 0;  // that it stands for
  };

  uint64_t take_due_periods();
  std::vector<Choice> choose(uint64_t periods);
  void list_threads();
  void add(Thread thread);
  void remove(pid_t tid);
  void look_at(const Choice& choice, const TakeWait& take);

  const sources::Scope scope_;
  CgroupNames& cgroups_;
  std::mt19937_64 random_;
  uint64_t period_start_ns_;  // of the period of the next round
  uint64_t next_round_ns_;
  uint64_t next_listing_ns_ = 0;
  std::vector<Thread> threads_;
  std::unordered_map<pid_t, size_t> indexes_;  // by thread
};

}  // namespace unspool::agent
