#include "profile/query/call_totals.h"

#include <algorithm>
#include <span>
#include <utility>

#include "profile/labels.h"
#include "profile/query/call_tree.h"

namespace unspool::profile {
namespace {

using Edge = CallTree::Node;

// A frame that was derived or guessed.
struct Doubt {
  uint32_t node = 0;  // of the innermost call that is inlined in it
  const Stack* stack = nullptr;
  uint64_t weight = 0;
};

// A call's time includes that of the traced calls that it makes.
std::vector<uint64_t> add_up_time(const std::vector<CallNode>& nodes, const std::vector<uint64_t>& own_ns) {
  std::vector<uint64_t> time_ns(nodes.size());
  for (size_t id = nodes.size() - 1; id > 0; --id) {
    time_ns[id] = std::max(time_ns[id], own_ns[id]);
    time_ns[nodes[id].parent] += time_ns[id];
  }
  return time_ns;
}

// All nodes but the root, by name. A counting sort, so text is compared for each name and not for each node.
std::vector<uint32_t> sort_by_name(const std::vector<Edge>& nodes, const FrameNames& names) {
  const std::vector<NameId> alphabet = names.by_name();
  std::vector<uint32_t> next_index(alphabet.size());
  for (uint32_t id = 1; id < nodes.size(); ++id) ++next_index[nodes[id].key];
  uint32_t filled = 0;
  for (const NameId name : alphabet) filled += std::exchange(next_index[name], filled);
  std::vector<uint32_t> sorted(filled);
  for (uint32_t id = 1; id < nodes.size(); ++id) sorted[next_index[nodes[id].key]++] = id;
  return sorted;
}

// Each node's index in preorder: its parent's + 1 + the sizes of its earlier siblings.
std::vector<uint32_t> find_preorder(const std::vector<Edge>& edges, const FrameNames& names) {
  std::vector<uint32_t> index(edges.size(), 1);  // each node's size, until it is put among its siblings
  for (size_t id = edges.size() - 1; id > 0; --id) index[edges[id].parent] += index[id];
  std::vector<uint32_t> filled(edges.size(), 1);
  for (const uint32_t id : sort_by_name(edges, names)) {
    filled[edges[id].parent] += std::exchange(index[id], filled[edges[id].parent]);
  }
  index[0] = 0;
  for (size_t id = 1; id < edges.size(); ++id) index[id] += index[edges[id].parent];
  return index;
}

}  // namespace

uint64_t CallDetails::weight_found_by(Method method, uint32_t node) const {
  uint64_t weight = 0;
  for (const Doubt& doubt : std::ranges::equal_range(doubts, node, {}, &Doubt::node)) {
    if (doubt.method == method) weight += doubt.weight;
  }
  return weight;
}

std::vector<CallNode> add_up_calls(const Profile& profile, FrameNames& names, CallDetails* details) {
  CallTree tree(profile, {[&](ThreadId thread) { return names.of_group(thread); },
                          [&](Ending ending) { return names.of_ending(ending); },
                          [&](const Stack& stack) { return names.of_frame(stack.frame); }});
  const auto is_doubted = [](const Stack& stack) {
    return stack.method == Method::code || stack.method == Method::frame_pointer;
  };
  std::vector<Doubt> doubts;
  const CallTree::Visitor keep_doubt = [&](const Stack& stack, uint32_t node, uint64_t weight) {
    if (is_doubted(stack)) doubts.push_back({node, &stack, weight});
  };
  const std::span<const Sample> base = profile.base ? profile.base->samples : std::span<const Sample>();
  const std::vector<uint32_t> base_ends = base.empty() ? std::vector<uint32_t>() : tree.add(base);
  const std::vector<uint32_t> ends =
      tree.add(profile.samples, std::ranges::any_of(profile.stacks, is_doubted) ? keep_doubt : nullptr);
  const std::vector<Edge> edges = std::move(tree).take_nodes();

  const std::vector<uint32_t> index = find_preorder(edges, names);
  std::vector<CallNode> nodes(index.size());
  for (size_t id = 1; id < index.size(); ++id) nodes[index[id]] = {edges[id].key, index[edges[id].parent]};
  for (size_t id = nodes.size() - 1; id > 0; --id) nodes[nodes[id].parent].size += nodes[id].size;
  for (size_t id = 0; id < base.size(); ++id) nodes[index[base_ends[id]]].base_self += base[id].weight;
  for (size_t id = 0; id < ends.size(); ++id) nodes[index[ends[id]]].self += profile.samples[id].weight;
  for (const auto& [innermost, stack, weight] : doubts) {
    uint32_t node = index[innermost];
    for (size_t left = names.of_frame(stack->frame).size(); left > 0; --left, node = nodes[node].parent) {
      nodes[node].is_guessed |= stack->method == Method::frame_pointer;
      if (details != nullptr) details->doubts.push_back({node, stack->method, weight});
    }
  }
  if (details == nullptr) return nodes;

  std::ranges::sort(details->doubts, {}, &CallDetails::Doubt::node);
  if (const LabelReader durations(profile, duration_label); durations.may_occur()) {
    std::vector<uint64_t> own_ns(nodes.size());
    for (size_t id = 0; id < ends.size(); ++id)
      own_ns[index[ends[id]]] += durations.of(profile.samples[id]).value_or(0);
    details->time_ns = add_up_time(nodes, own_ns);
  }
  return nodes;
}

}  // namespace unspool::profile
