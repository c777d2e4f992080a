#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "profile/profile.h"
#include "support/failure.h"

namespace unspool::profile {

// Which samples a report is of. They must pass all that is given.
struct Filter {
  std::vector<pid_t> pids;
  std::optional<std::string> thread;  // a thread id, or a pattern for its name
  std::optional<uint64_t> from_ns;
  std::optional<uint64_t> to_ns;
  std::optional<std::string> match;  // patterns for the name of any function in the stack
  std::optional<std::string> exclude;
  bool on_cpu = false;
  bool off_cpu = false;

  bool operator==(const Filter&) const = default;
};

struct NoSampleLeft : Failure {
  using Failure::Failure;
};

// Throws Failure if no profile could pass.
void check_filter(const Filter& filter);

// Drops the other samples, also of the base, and says so in a note. A trace's figures become those of the calls that
// are left. Throws NoSampleLeft, which calls the profile or its base by those names, if that leaves none.
void apply_filter(Profile& profile, const Filter& filter, const std::string& name, const std::string& base_name = "");

}  // namespace unspool::profile
