#include <utility>

#include "profile/query/groups.h"
#include "report/formats.h"
#include "report/text/function_trees.h"
#include "support/text.h"

namespace unspool::report {
namespace {

constexpr double least_part = 0.01;

class Callees {
 public:
  explicit Callees(const std::vector<CallNode>& tree)
      : tree_(tree), totals_(tree, &CallNode::self), base_totals_(tree, &CallNode::base_self) {}

  std::vector<Branch> operator()(const Branch& caller) const {
    std::vector<Branch> callees;
    for (const Branch::Part& part : caller.parts) {
      for (uint32_t id = part.node + 1; id < part.node + tree_[part.node].size; id += tree_[id].size) {
        const CallNode& node = tree_[id];
        const Counts counts = {{node.self, totals_[id]}, {node.base_self, base_totals_[id]}};
        callees.push_back({node.name, counts, node.is_guessed, {{id}}});
      }
    }
    return merge_branches(std::move(callees));
  }

 private:
  const std::vector<CallNode>& tree_;
  SubtreeSums totals_;
  SubtreeSums base_totals_;
};

}  // namespace

void print_tree(const Profile& profile, std::FILE* out, const Options& options) {
  if (!options.function.empty()) {
    const auto callees_in = [](const std::vector<CallNode>& tree) { return Callees(tree); };
    return print_function_trees(profile, out, options, {"callees", callees_in, least_part});
  }
  TextReport report(profile, out);
  const std::vector<CallNode> tree = add_up_calls(profile, report.names());
  report.print_preface();
  if (tree.size() == 1) return;
  const std::string first = has_groups(profile) ? "By " + printable(profile.grouped_by) : "Thread";
  print_tree_heading(report, profile.grouped_by == no_grouping ? "Calls" : first + ", then calls");
  print_branches(report, {.parts = {{0}}}, {Callees(tree), least_part});
}

}  // namespace unspool::report
