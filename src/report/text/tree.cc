#include "profile/query/call_totals.h"
#include "report/formats.h"
#include "report/text/tree_printer.h"

namespace unspool::report {

void print_tree(const Profile& profile, std::FILE* out) {
  constexpr double least_share = 0.01;
  TextReport report(profile, out);
  const std::vector<CallNode> tree = add_up_calls(profile, report.names());

  const SubtreeSums totals(tree, &CallNode::self);
  const SubtreeSums base_totals(tree, &CallNode::base_self);

  const auto callees_of = [&](const Branch& branch) {
    const uint32_t parent = branch.parts[0].node;
    std::vector<Branch> callees;
    for (uint32_t id = parent + 1; id < parent + tree[parent].size; id += tree[id].size) {
      const CallNode& node = tree[id];
      const Counts counts = {{node.self, totals[id]}, {node.base_self, base_totals[id]}};
      callees.push_back({node.name, counts, node.is_guessed, {{id}}});
    }
    return callees;
  };
  report.print_preface();
  if (tree.size() == 1) return;
  print_tree_heading(report, "Thread, then calls");
  print_branches(report, {.parts = {{0}}}, {callees_of, least_share});
}

}  // namespace unspool::report
