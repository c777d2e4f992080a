#include "profile/query/call_tree.h"

#include <algorithm>
#include <map>
#include <utility>

namespace unspool::profile {

std::vector<uint32_t> CallTree::add(std::span<const Sample> samples, const Visitor& visit) {
  std::map<uint32_t, std::vector<uint32_t>> by_trunk;
  std::vector<uint32_t>* group = nullptr;
  for (uint32_t id = 0; id < samples.size(); ++id) {
    const Sample& sample = samples[id];
    if (id == 0 || sample.thread != samples[id - 1].thread || sample.ending != samples[id - 1].ending) {
      group = &by_trunk[trunk_of(sample)];
    }
    group->push_back(id);
  }

  std::vector<uint32_t> ends(samples.size());
  Walk walk = {std::vector(profile_.stacks.size(), no_id), std::vector<uint64_t>(visit ? profile_.stacks.size() : 0)};
  for (const auto& [trunk, ids] : by_trunk) {
    if (ids.size() > profile_.stacks.size() / 16) descend_in_order(trunk, samples, ids, walk);
    for (const uint32_t id : ids) {
      const StackId stack = samples[id].stack;
      ends[id] = descend(trunk, stack, walk);
      if (visit && stack != no_id) walk.weights[stack] += samples[id].weight;
    }
    finish_trunk(walk, visit);
  }
  return ends;
}

uint32_t CallTree::child(uint32_t parent, uint32_t key) {
  const Branch wanted = {{key, parent}, static_cast<uint32_t>(nodes_.size())};
  uint32_t id = parent + 1;
  if (id < nodes_.size() && nodes_[id] != wanted.node) {
    const auto matches = [&](const Branch& branch) { return branch.node == wanted.node; };
    const uint32_t row = index_.intern(branches_, hash(wanted), matches, [&] { return wanted; });
    id = branches_[row].id;
  }
  if (id == nodes_.size()) nodes_.push_back(wanted.node);
  return id;
}

uint32_t CallTree::trunk_of(const Sample& sample) {
  const uint32_t key = keys_.of_thread ? keys_.of_thread(sample.thread) : no_id;
  const uint32_t thread = key != no_id ? child(0, key) : 0;
  return sample.ending == Ending::complete ? thread : child(thread, keys_.of_ending(sample.ending));
}

uint32_t CallTree::descend(uint32_t trunk, StackId stack, Walk& walk) {
  const size_t first_new = walk.walked.size();
  for (; stack != no_id && walk.nodes[stack] == no_id; stack = profile_.stacks[stack].callers) {
    walk.walked.push_back(stack);
  }
  const std::span<StackId> fresh = std::span(walk.walked).subspan(first_new);
  std::ranges::reverse(fresh);

  uint32_t node = stack == no_id ? trunk : walk.nodes[stack];
  for (const StackId id : fresh) {
    for (const uint32_t key : keys_.of_frame(profile_.stacks[id])) {
      if (!keys_.merge_stacks) nodes_.push_back({key, node});
      node = keys_.merge_stacks ? child(node, key) : static_cast<uint32_t>(nodes_.size() - 1);
    }
    walk.nodes[id] = node;
  }
  return node;
}

// Reads the stacks in the order of their memory, which pays where the samples have a good part of them.
void CallTree::descend_in_order(uint32_t trunk, std::span<const Sample> samples, std::span<const uint32_t> ids,
                                Walk& walk) {
  std::vector<bool> is_sampled(profile_.stacks.size());
  for (const uint32_t id : ids) {
    if (samples[id].stack != no_id) is_sampled[samples[id].stack] = true;
  }
  for (StackId stack = 0; stack < is_sampled.size(); ++stack) {
    if (is_sampled[stack]) descend(trunk, stack, walk);
  }
}

// Weights pass up from callees to callers.
void CallTree::finish_trunk(Walk& walk, const Visitor& visit) const {
  for (; !walk.walked.empty(); walk.walked.pop_back()) {
    const StackId id = walk.walked.back();
    const uint32_t node = std::exchange(walk.nodes[id], no_id);
    if (!visit) continue;
    const Stack& stack = profile_.stacks[id];
    const uint64_t weight = std::exchange(walk.weights[id], 0);
    visit(stack, node, weight);
    if (stack.callers != no_id) walk.weights[stack.callers] += weight;
  }
}

}  // namespace unspool::profile
