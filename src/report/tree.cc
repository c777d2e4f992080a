#include "report/call_tree.h"
#include "report/report.h"
#include "report/tree_printer.h"

namespace unspool::report {

void print_tree(const profile::Profile& profile, std::FILE* out) {
  constexpr double least_share = 0.01;
  TextReport report(profile, out);
  const std::vector<CallNode> tree = build_call_tree(profile, report.labels());

  // In preorder, a subtree's total is the difference of two running sums.
  const auto running_sums = [&](uint64_t CallNode::* self) {
    std::vector<uint64_t> sums(tree.size() + 1);
    for (size_t id = 0; id < tree.size(); ++id) sums[id + 1] = sums[id] + tree[id].*self;
    return sums;
  };
  const std::vector<uint64_t> sums = running_sums(&CallNode::self);
  const std::vector<uint64_t> base_sums = profile.base ? running_sums(&CallNode::base_self) : std::vector<uint64_t>();

  const auto callees_of = [&](const Branch& branch) {
    const uint32_t parent = branch.parts[0].node;
    std::vector<Branch> callees;
    for (uint32_t id = parent + 1; id < parent + tree[parent].size; id += tree[id].size) {
      const CallNode& node = tree[id];
      const Counts counts = {{node.self, sums[id + node.size] - sums[id]},
                             {node.base_self, profile.base ? base_sums[id + node.size] - base_sums[id] : 0}};
      callees.push_back({node.label, counts, node.guessed > 0, {{id}}});
    }
    return callees;
  };
  report.print_preface();
  if (tree.size() == 1) return;
  print_tree_heading(report, "Thread, then calls");
  print_branches(report, {.parts = {{0}}}, {callees_of, least_share});
}

}  // namespace unspool::report
