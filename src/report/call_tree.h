#pragma once

#include <cstdint>
#include <vector>

#include "profile/profile.h"
#include "report/labels.h"

namespace unspool::report {

struct CallNode {
  LabelId label = profile::no_id;
  uint32_t parent = profile::no_id;
  uint32_t size = 1;       // of its subtree, which is the nodes from this one on
  uint64_t self = 0;       // samples whose path ends here
  uint64_t base_self = 0;  // the same for the profile's base, which counts in no other field
  uint64_t derived = 0;    // samples through here in which this frame was derived from code
  uint64_t guessed = 0;    // and in which it was guessed by frame pointer
  uint64_t self_ns = 0;    // in a trace, the time of the calls whose path ends here, less that of the calls below
};

// Samples merged by their path of labels: the thread's name, the reason if the stack is incomplete, then the frames
// from the outermost. The nodes are in preorder with siblings by name. The first is the root, which has no label.
// The paths of the base are in the tree too.
std::vector<CallNode> build_call_tree(const profile::Profile& profile, Labels& labels);

}  // namespace unspool::report
