#include "report/text/function_trees.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "profile/query/groups.h"
#include "profile/query/hot_functions.h"
#include "profile/query/pattern.h"
#include "support/failure.h"
#include "support/numbers.h"
#include "support/text.h"

namespace unspool::report {
namespace {

constexpr size_t trees_shown = 10;

// For each function, its outermost calls: a sample then counts once, and recursion hides no caller. Their
// Self includes that of the inner calls, unless those get lines of their own.
std::vector<Branch> find_calls(const std::vector<CallNode>& tree, std::span<const HotFunction> functions,
                               size_t name_count, bool self_is_own) {
  struct Open {
    Branch* root = nullptr;
    uint32_t until = 0;  // the end of the subtree of its last part
  };
  std::vector<Branch> roots;
  roots.reserve(functions.size());
  std::vector<Open> by_name(name_count);
  for (const auto& [name, counts] : functions) by_name[name].root = &roots.emplace_back(Branch{name});

  for (uint32_t id = 1; id < tree.size(); ++id) {
    auto& [root, until] = by_name[tree[id].name];
    if (root == nullptr || id < until) continue;
    until = id + tree[id].size;
    Counts counts;
    for (const CallNode& node : std::span(tree).subspan(id, tree[id].size)) {
      const bool is_own = self_is_own ? &node == &tree[id] : node.name == root->name;
      counts += {{is_own ? node.self : 0, node.self}, {is_own ? node.base_self : 0, node.base_self}};
    }
    root->counts += counts;
    root->parts.push_back({id, counts});
  }
  return roots;
}

std::vector<Branch> split_by_group(const std::vector<CallNode>& tree, const Branch& function) {
  std::vector<Branch> groups;
  for (const Branch::Part& part : function.parts) {
    uint32_t top = part.node;
    while (tree[top].parent != 0) top = tree[top].parent;
    groups.push_back({tree[top].name, part.counts, false, {part}});
  }
  groups = merge_branches(std::move(groups));
  for (Branch& group : groups) group.is_group = true;
  return groups;
}

}  // namespace

void print_function_trees(const Profile& profile, std::FILE* out, const Options& options, const FunctionTrees& trees) {
  TextReport report(profile, out);
  FrameNames& names = report.names();
  const bool is_named = !options.function.empty();
  // A function that is named need have no samples of its own.
  const Measure measure = is_named && options.sort.empty() ? &Tally::total : measure_of(options);
  std::vector<HotFunction> functions = find_hot_functions(profile, names, measure);
  if (is_named) {
    const std::vector<bool> is_wanted = match_functions("--function", options.function, profile, names);
    std::erase_if(functions, [&](const HotFunction& hot) { return !is_wanted[hot.name]; });
    if (functions.empty()) {
      throw Failure("no function that matches --function '{}' has samples; see the names in the summary",
                    printable(options.function));
    }
  }
  const size_t shown = std::min<size_t>(functions.size(), options.top != 0 ? options.top : trees_shown);
  const std::vector<CallNode> tree = add_up_calls(profile, names);
  const BranchesOf relatives_of = trees.branches_in(tree);

  report.print_preface();
  report.print_groups();
  for (Branch& root : find_calls(tree, std::span(functions).first(shown), names.all().size(), trees.self_is_own)) {
    print_tree_heading(report,
                       fmt::format("Function in {}, then its {}", report.module_of(root.name), trees.relatives));
    const double least_share = trees.least_part * report.shares().largest(root.counts, &Tally::total);
    const NameId function = root.name;
    // With groups, each comes first, and its part of the function grows from it.
    const auto branches_of = [&](const Branch& branch) {
      if (branch.name == no_id) return split_by_group(tree, branch);
      if (!branch.is_group) return relatives_of(branch);
      return std::vector<Branch>{{function, branch.counts, false, branch.parts}};
    };
    if (has_groups(profile)) root.name = no_id;
    const size_t levels = trees.most_levels + (has_groups(profile) && trees.most_levels != SIZE_MAX ? 2 : 0);
    print_branches(report, std::move(root), {branches_of, least_share, levels, trees.self_is_own});
  }
  if (is_named && shown < functions.size()) {
    report.line("");
    report.paragraph(fmt::format("{} of the {} functions that match are shown; --top shows more.", with_commas(shown),
                                 with_commas(functions.size())));
  }
}

std::vector<Branch> merge_branches(std::vector<Branch> branches) {
  std::ranges::sort(branches, {}, &Branch::name);
  std::vector<Branch> merged;
  for (Branch& branch : branches) {
    if (merged.empty() || merged.back().name != branch.name) merged.push_back({branch.name});
    merged.back().counts += branch.counts;
    merged.back().is_guessed |= branch.is_guessed;
    merged.back().parts.insert(merged.back().parts.end(), branch.parts.begin(), branch.parts.end());
  }
  return merged;
}

}  // namespace unspool::report
