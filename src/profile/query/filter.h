#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "profile/profile.h"

namespace unspool::profile {

// Which samples a report is of. They must pass all that is given.
struct Filter {
  uint64_t pid = 0;
  std::optional<std::string> thread;  // a thread id, or a regular expression for its name
  std::optional<uint64_t> from_ns;
  std::optional<uint64_t> to_ns;
  std::optional<std::string> match;  // regular expressions for the name of any function in the stack
  std::optional<std::string> exclude;
  bool on_cpu = false;
  bool off_cpu = false;

  bool operator==(const Filter&) const = default;
};

// Throws Failure if an expression is bad, or no profile could pass.
void check_filter(const Filter& filter);

// Drops the other samples and says so in a note. A trace's figures become those of the calls that are left.
// Throws a Failure, which calls the profile `name`, if that leaves none.
void apply_filter(Profile& profile, const Filter& filter, const std::string& name);

// Each frame keeps only the function that was really called, and its line there.
void drop_inlined_calls(Profile& profile);

}  // namespace unspool::profile
