#pragma once

// Adds up the weights of samples by what their stacks hold: functions, lines or anything else that has a small number
// as its key.

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "profile/profile.h"

namespace unspool::profile {

struct Tally {
  uint64_t self = 0;   // of the samples in which it is innermost
  uint64_t total = 0;  // of those in which it occurs, however often

  Tally& operator+=(const Tally& other) {
    self += other.self;
    total += other.total;
    return *this;
  }
};

// `keys_of(stack)` gives a range of the keys of the stack's innermost frame, outermost first.
template <class KeysOf>
std::vector<Tally> tally(const Profile& profile, std::span<const Sample> samples, size_t key_count, KeysOf keys_of,
                         uint64_t Sample::* amount = &Sample::weight) {
  struct Branching {
    uint64_t amount = 0;  // of this stack and all that extend it
    StackId unvisited_callee = no_id;
    StackId sibling = no_id;
  };
  std::vector<Branching> tree(profile.stacks.size() + 1);
  const auto entry = [&](StackId stack) -> Branching& { return stack == no_id ? tree.back() : tree[stack]; };
  for (const Sample& sample : samples) entry(sample.stack).amount += sample.*amount;

  std::vector<Tally> tallies(key_count);
  for (StackId stack = 0; stack < profile.stacks.size(); ++stack) {
    if (tree[stack].amount == 0) continue;
    if (const auto keys = keys_of(stack); !keys.empty()) tallies[keys.back()].self += tree[stack].amount;
  }
  for (auto stack = static_cast<StackId>(profile.stacks.size()); stack-- > 0;) {
    if (tree[stack].amount == 0) continue;
    Branching& callers = entry(profile.stacks[stack].callers);
    callers.amount += tree[stack].amount;
    tree[stack].sibling = std::exchange(callers.unvisited_callee, stack);
  }

  // A depth-first walk, in which only a key's outermost occurrence adds to its total.
  std::vector<uint32_t> open(key_count);
  for (StackId stack = no_id; stack != no_id || tree.back().unvisited_callee != no_id;) {
    StackId& callee = entry(stack).unvisited_callee;
    if (callee != no_id) {
      stack = std::exchange(callee, tree[callee].sibling);
      for (const uint32_t key : keys_of(stack)) {
        if (open[key]++ == 0) tallies[key].total += tree[stack].amount;
      }
    } else {
      for (const uint32_t key : keys_of(stack)) --open[key];
      stack = profile.stacks[stack].callers;
    }
  }
  return tallies;
}

}  // namespace unspool::profile
