#include "report/hot_functions.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace unspool::report {
namespace {

using profile::no_id;
using profile::StackId;

struct Branching {
  uint64_t samples = 0;  // of this stack and all that extend it
  StackId unvisited_callee = no_id;
  StackId sibling = no_id;
};

// One entry for each stack, then one for the empty stack, which all others extend.
std::vector<Branching> link_callees(const profile::Profile& profile) {
  std::vector<Branching> tree(profile.stacks.size() + 1);
  const auto entry = [&](StackId stack) -> Branching& { return stack == no_id ? tree.back() : tree[stack]; };
  for (const profile::Sample& sample : profile.samples) entry(sample.stack).samples += sample.count;
  for (auto stack = static_cast<StackId>(profile.stacks.size()); stack-- > 0;) {
    Branching& callers = entry(profile.stacks[stack].callers);
    callers.samples += tree[stack].samples;
    tree[stack].sibling = std::exchange(callers.unvisited_callee, stack);
  }
  return tree;
}

}  // namespace

std::vector<HotFunction> find_hot_functions(const profile::Profile& profile, Labels& labels) {
  for (profile::FrameId frame = 0; frame < profile.frames.size(); ++frame) labels.of_frame(frame);
  const auto labels_of = [&](StackId stack) { return labels.of_frame(profile.stacks[stack].frame); };

  std::vector<HotFunction> functions(labels.all().size());
  for (LabelId label = 0; label < functions.size(); ++label) functions[label].label = label;
  for (const profile::Sample& sample : profile.samples) {
    if (sample.stack != no_id) functions[labels_of(sample.stack).back()].self += sample.count;
  }

  // A depth-first walk, in which only a function's outermost call adds to its total.
  std::vector<Branching> tree = link_callees(profile);
  std::vector<uint32_t> open_calls(functions.size());
  for (StackId stack = no_id; stack != no_id || tree.back().unvisited_callee != no_id;) {
    StackId& callee = (stack == no_id ? tree.back() : tree[stack]).unvisited_callee;
    if (callee != no_id) {
      stack = std::exchange(callee, tree[callee].sibling);
      for (const LabelId label : labels_of(stack)) {
        if (open_calls[label]++ == 0) functions[label].total += tree[stack].samples;
      }
    } else {
      for (const LabelId label : labels_of(stack)) --open_calls[label];
      stack = profile.stacks[stack].callers;
    }
  }

  std::erase_if(functions, [](const HotFunction& function) { return function.total == 0; });
  std::ranges::sort(functions, [&](const HotFunction& a, const HotFunction& b) {
    return std::tie(b.self, b.total, labels[a.label].name, a.label) <
           std::tie(a.self, a.total, labels[b.label].name, b.label);
  });
  return functions;
}

}  // namespace unspool::report
