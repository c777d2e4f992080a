#pragma once

// The call tree by names, sorted, with the weight of each node.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <vector>

#include "profile/profile.h"
#include "profile/query/frame_names.h"

namespace unspool::profile {

struct CallNode {
  NameId name = no_id;
  uint32_t parent = no_id;
  uint32_t size = 1;        // of its subtree, which is the nodes from this one on
  bool is_guessed = false;  // by frame pointer, in some of the samples through here
  uint64_t self = 0;        // the weight of the samples whose path ends here
  uint64_t base_self = 0;   // the same for the profile's base, which counts in no other field
};

// What few nodes have, or few reports show. A tree may have millions of nodes.
struct CallDetails {
  // A node's frame was found by this method in samples of this weight. There may be several for a node.
  struct Doubt {
    uint32_t node = 0;
    Method method = Method::code;
    uint64_t weight = 0;
  };

  uint64_t weight_found_by(Method method, uint32_t node) const;  // Method::code or Method::frame_pointer

  std::vector<Doubt> doubts;  // in order of node
  // By node, if samples have durations: of the calls there and below, where nested ones count once.
  std::vector<uint64_t> time_ns;
};

// The nodes are in preorder with siblings by name. The first is the root, which has no name.
// The paths of the base are in the tree too.
std::vector<CallNode> add_up_calls(const Profile& profile, FrameNames& names, CallDetails* details = nullptr);

// An amount, added up over any subtree. In preorder that is the difference of two running sums.
class SubtreeSums {
 public:
  template <class AmountOf>
  SubtreeSums(const std::vector<CallNode>& tree, AmountOf amount_of) : tree_(tree) {
    if (std::ranges::none_of(tree, [&](const CallNode& node) { return std::invoke(amount_of, node) > 0; })) return;
    sums_.resize(tree.size() + 1);
    for (size_t id = 0; id < tree.size(); ++id) sums_[id + 1] = sums_[id] + std::invoke(amount_of, tree[id]);
  }

  uint64_t operator[](uint32_t node) const { return sums_.empty() ? 0 : sums_[node + tree_[node].size] - sums_[node]; }

 private:
  const std::vector<CallNode>& tree_;
  std::vector<uint64_t> sums_;  // empty if all are 0
};

}  // namespace unspool::profile
