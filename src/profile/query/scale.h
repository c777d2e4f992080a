#pragma once

#include <cstdint>
#include <string>

#include "profile/profile.h"

namespace unspool::profile {

// How a report writes weights: as numbers of samples where all samples weigh the same, and otherwise in the event's
// unit. Bytes are always bytes, since blocks of one size are no fixed period.
struct Scale {
  uint64_t step = 1;  // the weight that counts as 1
  Unit unit = Unit::count;
  std::string noun;  // for one of those, unless they are nanoseconds

  // A profile and its base are both in samples, or neither is. A base that is scaled for rates never is.
  static Scale of(const Profile& profile);
  static Scale of_base(const Profile& profile);

  uint64_t number(uint64_t weight) const { return weight / step; }
  std::string text(uint64_t weight) const;
};

// As in "1.20 s", "4,096 bytes" and "35 events".
std::string weight_text(uint64_t weight, Unit unit);

// For a column that says what it counts: as in "1.20 s", "4.00 KiB" and "35".
std::string amount_text(uint64_t weight, Unit unit);

// The weight of each sample, or 0 if they differ.
uint64_t common_weight(std::span<const Sample> samples);

}  // namespace unspool::profile
