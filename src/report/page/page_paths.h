#pragma once

#include <cstdint>
#include <vector>

#include "profile/profile.h"
#include "profile/query/frame_names.h"

namespace unspool::report {

// The paths of names that samples take, as in a call tree but without figures: the page adds those up for whichever
// samples are selected. Frames with different marks stay apart, so that their shares are exact in any selection.
struct PagePaths {
  enum Mark : uint8_t { inlined = 1, derived = 2, guessed = 4 };
  static constexpr unsigned mark_bits = 3;

  struct Node {
    uint32_t parent = 0;
    profile::NameId name : 32 - mark_bits = 0;
    uint32_t marks : mark_bits = 0;

    bool operator==(const Node&) const = default;
  };

  std::vector<Node> nodes;               // parents first; the first is the root, which has no name
  std::vector<uint32_t> of_sample;       // the node at which its path ends
  std::vector<uint32_t> of_base_sample;  // the same for the profile's base
};

PagePaths find_paths(const profile::Profile& profile, profile::FrameNames& names);

}  // namespace unspool::report
