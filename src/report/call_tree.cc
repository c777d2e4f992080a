#include "report/call_tree.h"

#include <algorithm>
#include <numeric>
#include <span>
#include <tuple>
#include <utility>

#include "profile/id_table.h"

namespace unspool::report {
namespace {

using profile::no_id;
using profile::StackId;

// A sample, and its trunk: the node below which its frames go.
struct Placement {
  uint32_t trunk = 0;
  StackId stack = no_id;
  uint64_t count = 1;
  uint64_t duration_ns = 0;
};

// Merges samples into nodes, parents first. It visits a stack once for each trunk that it occurs under.
class Merger {
 public:
  Merger(const profile::Profile& profile, Labels& labels)
      : profile_(profile), labels_(labels), visits_(profile.stacks.size()) {
    nodes_.reserve(profile.stacks.size() + profile.threads.size() + 1);
    nodes_.emplace_back();
  }

  std::vector<CallNode> merge() && {
    if (profile_.base) {
      add_all(profile_.base->samples, {});
      for (CallNode& node : nodes_) node = {.label = node.label, .parent = node.parent, .base_self = node.self};
    }
    add_all(profile_.samples, profile_.calls);
    return std::move(nodes_);
  }

 private:
  struct Visit {
    uint32_t node = no_id;
    uint64_t samples = 0;
  };

  static uint64_t key(const CallNode& node) { return uint64_t{node.parent} << 32 | node.label; }

  uint32_t child(uint32_t parent, LabelId label) {
    const CallNode wanted = {label, parent};
    const auto matches = [&](const CallNode& node) { return node.parent == parent && node.label == label; };
    return index_.intern(nodes_, key(wanted), matches, [&] { return wanted; });
  }

  void add_all(std::span<const profile::Sample> samples, std::span<const profile::Call> calls) {
    std::vector<Placement> placements;
    placements.reserve(samples.size());
    for (const profile::Sample& sample : samples) {
      uint32_t trunk = child(0, labels_.of_thread(sample.thread));
      if (sample.ending != Ending::complete) trunk = child(trunk, labels_.of_ending(sample.ending));
      placements.push_back({trunk, sample.stack, sample.count});
    }
    for (const profile::Call& call : calls) placements[call.sample].duration_ns = call.duration_ns.value_or(0);
    std::ranges::sort(placements, {}, &Placement::trunk);

    for (size_t i = 0; i < placements.size(); ++i) {
      add(placements[i]);
      if (i + 1 == placements.size() || placements[i + 1].trunk != placements[i].trunk) finish_trunk();
    }
  }

  void add(const Placement& sample) {
    const size_t first_new = visited_.size();
    StackId known = sample.stack;
    for (; known != no_id && visits_[known].node == no_id; known = profile_.stacks[known].callers) {
      visited_.push_back(known);
    }
    const std::span<StackId> fresh = std::span(visited_).subspan(first_new);
    std::ranges::reverse(fresh);

    uint32_t node = known == no_id ? sample.trunk : visits_[known].node;
    for (const StackId stack : fresh) {
      for (const LabelId label : labels_.of_frame(profile_.stacks[stack].frame)) node = child(node, label);
      visits_[stack].node = node;
    }
    nodes_[node].self += sample.count;
    nodes_[node].self_ns += sample.duration_ns;
    if (sample.stack != no_id) visits_[sample.stack].samples += sample.count;
  }

  // Passes the counts up from callees to callers, and forgets the visits.
  void finish_trunk() {
    for (; !visited_.empty(); visited_.pop_back()) {
      const profile::Stack& stack = profile_.stacks[visited_.back()];
      const Visit visit = std::exchange(visits_[visited_.back()], {});
      uint32_t node = visit.node;
      for (size_t left = labels_.of_frame(stack.frame).size(); left > 0; --left, node = nodes_[node].parent) {
        if (stack.method == Method::code) nodes_[node].derived += visit.samples;
        if (stack.method == Method::frame_pointer) nodes_[node].guessed += visit.samples;
      }
      if (stack.callers != no_id) visits_[stack.callers].samples += visit.samples;
    }
  }

  const profile::Profile& profile_;
  Labels& labels_;
  std::vector<CallNode> nodes_;
  profile::IdTable<CallNode, key> index_;
  std::vector<Visit> visits_;     // by stack, under the current trunk
  std::vector<StackId> visited_;  // callers before callees
};

// A call's time includes that of the traced calls that it makes.
void subtract_inner_calls(std::vector<CallNode>& nodes) {
  std::vector<uint64_t> below_ns(nodes.size());
  for (size_t id = nodes.size() - 1; id > 0; --id) {
    nodes[id].self_ns -= std::min(nodes[id].self_ns, below_ns[id]);
    below_ns[nodes[id].parent] += below_ns[id] + nodes[id].self_ns;
  }
}

// All nodes but the root, by name. A counting sort, so only the labels are compared as text.
std::vector<uint32_t> sort_by_name(const std::vector<CallNode>& nodes, const Labels& labels) {
  std::vector<LabelId> alphabet(labels.all().size());
  std::iota(alphabet.begin(), alphabet.end(), 0);
  std::ranges::sort(alphabet,
                    [&](LabelId a, LabelId b) { return std::tie(labels[a].name, a) < std::tie(labels[b].name, b); });

  std::vector<uint32_t> next_place(alphabet.size());
  for (uint32_t id = 1; id < nodes.size(); ++id) ++next_place[nodes[id].label];
  uint32_t placed = 0;
  for (const LabelId label : alphabet) placed += std::exchange(next_place[label], placed);
  std::vector<uint32_t> sorted(placed);
  for (uint32_t id = 1; id < nodes.size(); ++id) sorted[next_place[nodes[id].label]++] = id;
  return sorted;
}

}  // namespace

std::vector<CallNode> build_call_tree(const profile::Profile& profile, Labels& labels) {
  std::vector<CallNode> nodes = Merger(profile, labels).merge();
  if (profile.run.trace) subtract_inner_calls(nodes);
  for (size_t id = nodes.size() - 1; id > 0; --id) nodes[nodes[id].parent].size += nodes[id].size;

  // place = the parent's place + 1 + the sizes of the earlier siblings
  std::vector<uint32_t> place(nodes.size());
  std::vector<uint32_t> filled(nodes.size(), 1);
  for (const uint32_t id : sort_by_name(nodes, labels)) {
    place[id] = filled[nodes[id].parent];
    filled[nodes[id].parent] += nodes[id].size;
  }
  std::vector<CallNode> preorder(nodes.size(), nodes[0]);
  for (uint32_t id = 1; id < nodes.size(); ++id) {
    const uint32_t parent = place[nodes[id].parent];
    place[id] += parent;
    preorder[place[id]] = nodes[id];
    preorder[place[id]].parent = parent;
  }
  return preorder;
}

}  // namespace unspool::report
