#pragma once

#include <array>
#include <span>

#include "profile/profile.h"

namespace unspool::profile {

// As --compare spells it.
const char* name_of(Comparison comparison);

// Whether the amounts of two events can be compared.
bool are_of_one_kind(const Event& one, const Event& other);

// Appends the rows of `other` to `profile`, and makes its samples the profile's base. What is the same in both gets the
// name that it has in `profile`. Amounts are compared if they are of one kind.
void set_baseline(Profile& profile, Profile other);

// The profile's own samples, and those of its base if it has one.
inline std::array<std::span<Sample>, 2> both_sides(Profile& profile) {
  return {profile.samples, profile.base ? profile.base->samples : std::span<Sample>()};
}

}  // namespace unspool::profile
