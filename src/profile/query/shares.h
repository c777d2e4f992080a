#pragma once

// The weights of a function, a line or a branch as amounts and shares of the profile, and their change from its base.

#include <algorithm>
#include <cstdint>
#include <span>
#include <tuple>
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

// Samples of a profile, and of its base.
struct Sides {
  std::span<const Sample> now;
  std::span<const Sample> base;

  static Sides of(const Profile& profile) {
    return {profile.samples, profile.base ? profile.base->samples : std::span<const Sample>()};
  }

  // Calls `visit(sample, side)`.
  template <class Visit>
  void for_each(Visit visit) const {
    for (const Sample& sample : now) visit(sample, &Counts::now);
    for (const Sample& sample : base) visit(sample, &Counts::base);
  }
};

// Copies of some of the samples on both sides.
struct Selection {
  // `is_wanted` gets a sample and its side's run.
  template <class Wanted>
  Selection(const Profile& profile, Sides all, Wanted is_wanted) {
    all.for_each([&](const Sample& sample, Tally Counts::* side) {
      const bool is_now = side == &Counts::now;
      if (is_wanted(sample, is_now ? profile.run : profile.base.value().run)) (is_now ? now : base).push_back(sample);
    });
  }

  Sides sides() const { return {now, base}; }

  std::vector<Sample> now;
  std::vector<Sample> base;
};

// tally() for both sides.
template <class KeysOf>
std::vector<Counts> tally_both(const Profile& profile, Sides sides, size_t key_count, KeysOf keys_of) {
  std::vector<Counts> counts(key_count);
  const auto count = [&](std::span<const Sample> samples, Tally Counts::* side) {
    if (samples.empty()) return;
    const std::vector<Tally> tallies = tally(profile, samples, key_count, keys_of);
    for (size_t key = 0; key < key_count; ++key) counts[key].*side = tallies[key];
  };
  count(sides.now, &Counts::now);
  count(sides.base, &Counts::base);
  return counts;
}

uint64_t count_samples(std::span<const Sample> samples);
uint64_t total_weight(std::span<const Sample> samples);

// The variance that sampling gives an amount, for each unit of it. It is 0 if every event has a sample.
double sampling_variance(const Run& run, std::span<const Sample> samples);

using Measure = uint64_t Tally::*;

class Shares {
 public:
  explicit Shares(const Profile& profile) : Shares(profile, Sides::of(profile)) {}
  Shares(const Profile& profile, Sides whole);

  bool compares_shares() const { return compares_shares_; }
  uint64_t weight() const { return now_.all; }       // of the profile, without its base
  uint64_t whole() const { return whole_of(now_); }  // the same, or the base's if amounts are compared and it is larger

  // The share in the profile or in its base, whichever is larger. Where amounts are compared, both are of one whole.
  double largest(const Counts& counts, Measure measure) const;

  // From the base, as a share of that whole.
  double change(const Counts& counts, Measure measure) const;

  // Whether sampling alone could explain the change: it is not 0, and under three standard errors.
  bool is_noise(const Counts& counts, Measure measure) const;

  // Higher for what is more worth showing: the largest share or, with a base, the largest change that is no noise.
  std::tuple<bool, double, double> rank(const Counts& counts, Measure measure) const;

 private:
  struct Side {
    Side() = default;
    Side(const Run& run, std::span<const Sample> samples);

    uint64_t all = 0;
    double variance_per_unit = 0;
  };

  // What an amount of that side is a share of, when the two are compared.
  uint64_t whole_of(const Side& side) const { return compares_shares_ ? side.all : std::max(now_.all, base_.all); }

  Side now_;
  Side base_;
  bool has_base_;
  bool compares_shares_;
};

}  // namespace unspool::profile
