#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "profile/id_table.h"
#include "profile/profile.h"

namespace unspool::profile {

// Samples merged by their path: a key for the thread, one for the reason if the stack is incomplete, and then those of
// the frames from the outermost. The keys decide what is merged.
class CallTree {
 public:
  struct Node {
    uint32_t key = no_id;
    uint32_t parent = no_id;

    bool operator==(const Node&) const = default;
  };

  struct Keys {
    std::function<uint32_t(ThreadId)> of_thread;  // if it is absent or gives no_id, the thread gets no node
    std::function<uint32_t(Ending)> of_ending;
    std::function<std::span<const uint32_t>(const Stack&)> of_frame;  // of the stack's innermost frame
    bool merge_stacks = true;  // false saves the time, where two stacks seldom have the same keys
  };

  // Called with a stack, the node of its last key, and the weight that passes through both.
  using Visitor = std::function<void(const Stack&, uint32_t node, uint64_t weight)>;

  CallTree(const Profile& profile, Keys keys) : profile_(profile), keys_(std::move(keys)), nodes_(1) {}

  // Returns the node at which each sample's path ends.
  std::vector<uint32_t> add(std::span<const Sample> samples, const Visitor& visit = {});

  // Parents first. The first is the root, which has no key.
  std::vector<Node> take_nodes() && {
    index_ = {};
    branches_ = {};
    return std::move(nodes_);
  }

 private:
  // A sample's trunk is the node of its thread and ending, below which its frames go. A stack is walked once for each
  // trunk that it is under.
  struct Walk {
    std::vector<uint32_t> nodes;    // by stack
    std::vector<uint64_t> weights;  // by stack; only for a visitor
    std::vector<StackId> walked;    // callers before callees
  };

  // A node that does not directly follow its parent. Most do, and are found without hashing.
  struct Branch {
    Node node;
    uint32_t id = 0;
  };

  static uint64_t hash(const Branch& branch) { return uint64_t{branch.node.parent} << 32 | branch.node.key; }
  uint32_t child(uint32_t parent, uint32_t key);
  uint32_t trunk_of(const Sample& sample);
  uint32_t descend(uint32_t trunk, StackId stack, Walk& walk);
  void descend_in_order(uint32_t trunk, std::span<const Sample> samples, std::span<const uint32_t> ids, Walk& walk);
  void finish_trunk(Walk& walk, const Visitor& visit) const;

  const Profile& profile_;
  Keys keys_;
  std::vector<Node> nodes_;
  std::vector<Branch> branches_;
  IdTable<Branch, hash> index_;
};

}  // namespace unspool::profile
