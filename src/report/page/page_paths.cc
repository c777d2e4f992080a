#include "report/page/page_paths.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "profile/id_table.h"

namespace unspool::report {
namespace {

using profile::no_id;
using profile::StackId;

uint32_t marks_of(Method method) {
  if (method == Method::code) return PagePaths::derived;
  return method == Method::frame_pointer ? PagePaths::guessed : 0;
}

// A sample's trunk is the node below which its frames go: its thread's name, or the reason that it is incomplete.
class PathFinder {
 public:
  PathFinder(const profile::Profile& profile, profile::FrameNames& names)
      : profile_(profile), names_(names), visits_(profile.stacks.size()) {}

  PagePaths find() && {
    paths_.nodes.push_back({.parent = no_id});
    paths_.of_sample = place(profile_.samples);
    if (profile_.base) paths_.of_base_sample = place(profile_.base->samples);
    return std::move(paths_);
  }

 private:
  struct Visit {
    uint32_t trunk = no_id;
    uint32_t node = 0;
  };

  static uint64_t key(const PagePaths::Node& node) { return uint64_t{node.parent} << 32 | uint64_t{node.name}; }

  uint32_t child(uint32_t parent, profile::NameId name, uint32_t marks = 0) {
    const PagePaths::Node wanted = {parent, name & (no_id >> PagePaths::mark_bits), marks & 7};
    const auto matches = [&](const PagePaths::Node& node) { return node == wanted; };
    return index_.intern(paths_.nodes, key(wanted), matches, [&] { return wanted; });
  }

  // Takes the samples trunk by trunk, so that a stack is visited once for each trunk that it occurs under.
  std::vector<uint32_t> place(const std::vector<profile::Sample>& samples) {
    std::vector<uint32_t> nodes;
    nodes.reserve(samples.size());
    for (const profile::Sample& sample : samples) {
      const uint32_t thread = child(0, names_.of_thread(sample.thread));
      nodes.push_back(sample.ending == Ending::complete ? thread : child(thread, names_.of_ending(sample.ending)));
    }
    std::vector<uint32_t> order(samples.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](uint32_t sample) { return uint64_t{nodes[sample]} << 32 | sample; });
    for (const uint32_t sample : order) nodes[sample] = descend(nodes[sample], samples[sample].stack);
    return nodes;
  }

  uint32_t descend(uint32_t trunk, StackId stack) {
    for (; stack != no_id && visits_[stack].trunk != trunk; stack = profile_.stacks[stack].callers) {
      unvisited_.push_back(stack);
    }
    uint32_t node = stack == no_id ? trunk : visits_[stack].node;
    for (; !unvisited_.empty(); unvisited_.pop_back()) {
      const profile::Stack& call = profile_.stacks[unvisited_.back()];
      uint32_t marks = marks_of(call.method);
      for (const profile::NameId name : names_.of_frame(call.frame)) {
        node = child(node, name, marks);
        marks |= PagePaths::inlined;
      }
      visits_[unvisited_.back()] = {trunk, node};
    }
    return node;
  }

  const profile::Profile& profile_;
  profile::FrameNames& names_;
  PagePaths paths_;
  profile::IdTable<PagePaths::Node, key> index_;
  std::vector<Visit> visits_;       // the latest, by stack
  std::vector<StackId> unvisited_;  // callees first
};

}  // namespace

PagePaths find_paths(const profile::Profile& profile, profile::FrameNames& names) {
  return PathFinder(profile, names).find();
}

}  // namespace unspool::report
