#pragma once

#include <cstdint>
#include <optional>
#include <set>

#include "profile/builder.h"
#include "sources/event.h"

namespace unspool::collect {

// Adds crashes to a profile, as samples of an event that only a profile with a crash has.
class CrashLog {
 public:
  explicit CrashLog(profile::Builder& builder) : builder_(builder) {}

  // `sample` has the time, the thread and the stack. Of threads that crash at once, only the first counts.
  void add(profile::Sample sample, const sources::Fault& fault);

  bool has(uint32_t pid) const { return crashed_.contains(pid); }
  void forget(uint32_t pid) { crashed_.erase(pid); }  // a new process has its id

  // Lists the event again, after an engine has replaced the run's events with its own.
  void restore_event();

 private:
  profile::Builder& builder_;
  std::optional<profile::EventId> event_;
  std::set<uint32_t> crashed_;
};

}  // namespace unspool::collect
