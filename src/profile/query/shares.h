#pragma once

// The weights of a function, a line or a branch as shares of the profile, and of its base if it has one.

#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "profile/profile.h"
#include "profile/query/tally.h"

namespace unspool::profile {

struct Counts {
  Tally now;
  Tally base;

  Counts& operator+=(const Counts& other) {
    now += other.now;
    base += other.base;
    return *this;
  }
};

// tally() for the profile and its base.
template <class KeysOf>
std::vector<Counts> tally_both(const Profile& profile, size_t key_count, KeysOf keys_of) {
  std::vector<Counts> counts(key_count);
  const auto count = [&](std::span<const Sample> samples, Tally Counts::* side) {
    const std::vector<Tally> tallies = tally(profile, samples, key_count, keys_of);
    for (size_t key = 0; key < key_count; ++key) counts[key].*side = tallies[key];
  };
  count(profile.samples, &Counts::now);
  if (profile.base) count(profile.base->samples, &Counts::base);
  return counts;
}

uint64_t count_samples(std::span<const Sample> samples);
uint64_t total_weight(std::span<const Sample> samples);

using Measure = uint64_t Tally::*;

class Shares {
 public:
  explicit Shares(const Profile& profile);

  // In the profile or in its base, whichever is larger.
  double largest(const Counts& counts, Measure measure) const;

  // Higher for what is more worth showing: the largest share or, with a base, the largest change of it.
  std::pair<double, double> rank(const Counts& counts, Measure measure) const;

  // A column for the share, and with a base one for its change in points. They are equally wide.
  std::string heading(Measure measure) const;
  std::string cells(const Counts& counts, Measure measure) const;

 private:
  double change(const Counts& counts, Measure measure) const;

  uint64_t all_;
  uint64_t all_in_base_;
  bool has_base_;
};

}  // namespace unspool::profile
