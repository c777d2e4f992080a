#include "profile/query/call_tree.h"

#include <algorithm>
#include <span>
#include <utility>

#include "profile/id_table.h"

namespace unspool::profile {
namespace {

using profile::no_id;
using profile::StackId;

// The tree's shape is found with these, which are small, and the CallNodes are made once, in their final order.
struct Edge {
  NameId name = no_id;
  uint32_t parent = no_id;
};

// Samples of one stack.
struct Placement {
  uint32_t node = 0;  // at first their trunk, below which their frames go; then where their path ends
  StackId stack = no_id;
  uint64_t count = 0;
  uint64_t duration_ns = 0;
};

// A frame that was derived or guessed, in so many samples.
struct Doubt {
  uint32_t node = 0;  // of the innermost call that is inlined in it
  StackId stack = no_id;
  uint64_t count = 0;
};

struct Merged {
  std::vector<Edge> edges;  // parents first
  std::vector<Placement> placements;
  std::vector<Placement> base_placements;
  std::vector<Doubt> doubts;
};

// Merges samples into nodes. It visits a stack once for each trunk that it occurs under.
class Merger {
 public:
  Merger(const Profile& profile, FrameNames& names)
      : profile_(profile), names_(names), visits_(profile.stacks.size()), edges_(1) {}

  Merged merge() && {
    Merged merged;
    if (profile_.base) merged.base_placements = place(profile_.base->samples, {});
    doubts_.clear();
    merged.placements = place(profile_.samples, profile_.calls);
    merged.edges = std::move(edges_);
    merged.doubts = std::move(doubts_);
    return merged;
  }

 private:
  struct Visit {
    uint32_t node = no_id;
    uint64_t samples = 0;
  };

  static uint64_t key(const Edge& edge) { return uint64_t{edge.parent} << 32 | edge.name; }

  uint32_t child(uint32_t parent, NameId name) {
    const Edge wanted = {name, parent};
    const auto matches = [&](const Edge& edge) { return edge.parent == parent && edge.name == name; };
    return index_.intern(edges_, key(wanted), matches, [&] { return wanted; });
  }

  static uint64_t placement_key(const Placement& placement) { return uint64_t{placement.node} << 32 | placement.stack; }

  // One for each trunk and stack, in that order.
  std::vector<Placement> group(std::span<const Sample> samples, std::span<const Call> calls) {
    std::vector<Placement> placements;
    IdTable<Placement, placement_key> index;
    const auto placement_of = [&](const Sample& sample) -> Placement& {
      Placement wanted = {child(0, names_.of_thread(sample.thread)), sample.stack};
      if (sample.ending != Ending::complete) wanted.node = child(wanted.node, names_.of_ending(sample.ending));
      const auto matches = [&](const Placement& other) { return placement_key(other) == placement_key(wanted); };
      return placements[index.intern(placements, placement_key(wanted), matches, [&] { return wanted; })];
    };
    for (const Sample& sample : samples) placement_of(sample).count += sample.count;
    for (const Call& call : calls) placement_of(samples[call.sample]).duration_ns += call.duration_ns.value_or(0);
    std::ranges::sort(placements, {}, [](const Placement& placement) { return placement_key(placement); });
    return placements;
  }

  std::vector<Placement> place(std::span<const Sample> samples, std::span<const Call> calls) {
    std::vector<Placement> placements = group(samples, calls);
    for (size_t i = 0; i < placements.size(); ++i) {
      const uint32_t trunk = placements[i].node;
      placements[i].node = add(placements[i]);
      if (i + 1 == placements.size() || placements[i + 1].node != trunk) finish_trunk();
    }
    return placements;
  }

  uint32_t add(const Placement& sample) {
    const size_t first_new = visited_.size();
    StackId known = sample.stack;
    for (; known != no_id && visits_[known].node == no_id; known = profile_.stacks[known].callers) {
      visited_.push_back(known);
    }
    const std::span<StackId> fresh = std::span(visited_).subspan(first_new);
    std::ranges::reverse(fresh);

    uint32_t node = known == no_id ? sample.node : visits_[known].node;
    for (const StackId stack : fresh) {
      for (const NameId name : names_.of_frame(profile_.stacks[stack].frame)) node = child(node, name);
      visits_[stack].node = node;
    }
    if (sample.stack != no_id) visits_[sample.stack].samples += sample.count;
    return node;
  }

  // Passes the counts up from callees to callers, and forgets the visits.
  void finish_trunk() {
    for (; !visited_.empty(); visited_.pop_back()) {
      const Stack& stack = profile_.stacks[visited_.back()];
      const Visit visit = std::exchange(visits_[visited_.back()], {});
      if (stack.method == Method::code || stack.method == Method::frame_pointer) {
        doubts_.push_back({visit.node, visited_.back(), visit.samples});
      }
      if (stack.callers != no_id) visits_[stack.callers].samples += visit.samples;
    }
  }

  const Profile& profile_;
  FrameNames& names_;
  std::vector<Visit> visits_;     // by stack, under the current trunk
  std::vector<StackId> visited_;  // callers before callees
  std::vector<Edge> edges_;
  IdTable<Edge, key> index_;
  std::vector<Doubt> doubts_;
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

// All nodes but the root, by name. A counting sort, so only the names are compared as text.
std::vector<uint32_t> sort_by_name(const std::vector<Edge>& nodes, const FrameNames& names) {
  const std::vector<NameId> alphabet = names.by_name();
  std::vector<uint32_t> next_place(alphabet.size());
  for (uint32_t id = 1; id < nodes.size(); ++id) ++next_place[nodes[id].name];
  uint32_t placed = 0;
  for (const NameId name : alphabet) placed += std::exchange(next_place[name], placed);
  std::vector<uint32_t> sorted(placed);
  for (uint32_t id = 1; id < nodes.size(); ++id) sorted[next_place[nodes[id].name]++] = id;
  return sorted;
}

// Each node's place in preorder: its parent's + 1 + the sizes of its earlier siblings.
std::vector<uint32_t> find_places(const std::vector<Edge>& edges, const FrameNames& names) {
  std::vector<uint32_t> place(edges.size(), 1);  // each node's size, until it is placed among its siblings
  for (size_t id = edges.size() - 1; id > 0; --id) place[edges[id].parent] += place[id];
  std::vector<uint32_t> filled(edges.size(), 1);
  for (const uint32_t id : sort_by_name(edges, names)) {
    filled[edges[id].parent] += std::exchange(place[id], filled[edges[id].parent]);
  }
  place[0] = 0;
  for (size_t id = 1; id < edges.size(); ++id) place[id] += place[edges[id].parent];
  return place;
}

}  // namespace

uint64_t CallDetails::samples_found_by(Method method, uint32_t node) const {
  uint64_t samples = 0;
  for (const Doubt& doubt : std::ranges::equal_range(doubts, node, {}, &Doubt::node)) {
    if (doubt.method == method) samples += doubt.count;
  }
  return samples;
}

std::vector<CallNode> build_call_tree(const Profile& profile, FrameNames& names, CallDetails* details) {
  const Merged merged = Merger(profile, names).merge();
  const std::vector<uint32_t> place = find_places(merged.edges, names);
  std::vector<CallNode> nodes(place.size());
  for (size_t id = 1; id < place.size(); ++id) {
    nodes[place[id]] = {merged.edges[id].name, place[merged.edges[id].parent]};
  }
  for (size_t id = nodes.size() - 1; id > 0; --id) nodes[nodes[id].parent].size += nodes[id].size;

  for (const Placement& samples : merged.base_placements) nodes[place[samples.node]].base_self += samples.count;
  for (const Placement& samples : merged.placements) nodes[place[samples.node]].self += samples.count;
  for (const Doubt& doubt : merged.doubts) {
    const Stack& stack = profile.stacks[doubt.stack];
    uint32_t node = place[doubt.node];
    for (size_t left = names.of_frame(stack.frame).size(); left > 0; --left, node = nodes[node].parent) {
      nodes[node].is_guessed |= stack.method == Method::frame_pointer && doubt.count > 0;
      if (details != nullptr) details->doubts.push_back({node, stack.method, doubt.count});
    }
  }
  if (details == nullptr) return nodes;

  std::ranges::sort(details->doubts, {}, &CallDetails::Doubt::node);
  if (profile.run.trace) {
    std::vector<uint64_t> own_ns(nodes.size());
    for (const Placement& calls : merged.placements) own_ns[place[calls.node]] += calls.duration_ns;
    details->time_ns = add_up_time(nodes, own_ns);
  }
  return nodes;
}

}  // namespace unspool::profile
