#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "profile/query/call_totals.h"
#include "profile/query/hot_functions.h"
#include "profile/query/pattern.h"
#include "report/formats.h"
#include "report/text/tree_printer.h"
#include "support/failure.h"
#include "support/numbers.h"
#include "support/text.h"

namespace unspool::report {
namespace {

constexpr size_t functions_shown = 10;
constexpr size_t levels_shown = 5;  // unless the user has named the function
constexpr double least_part = 0.05;

// For each function, its outermost calls: a sample then counts once, and recursion hides no caller.
std::vector<Branch> find_calls(const std::vector<CallNode>& tree, std::span<const HotFunction> functions,
                               size_t name_count) {
  struct Open {
    Branch* root = nullptr;
    uint32_t until = 0;  // the end of the subtree of its last part
  };
  std::vector<Branch> roots;
  roots.reserve(functions.size());
  std::vector<Open> by_name(name_count);
  for (const auto& [name, counts] : functions) by_name[name].root = &roots.emplace_back(Branch{name, counts});

  for (uint32_t id = 1; id < tree.size(); ++id) {
    auto& [root, until] = by_name[tree[id].name];
    if (root == nullptr || id < until) continue;
    until = id + tree[id].size;
    Counts counts;
    for (const CallNode& node : std::span(tree).subspan(id, tree[id].size)) {
      const bool is_own = node.name == root->name;
      counts += {{is_own ? node.self : 0, node.self}, {is_own ? node.base_self : 0, node.base_self}};
    }
    root->parts.push_back({id, counts});
  }
  return roots;
}

std::vector<Branch> callers_of(const std::vector<CallNode>& tree, const Branch& callee) {
  std::map<NameId, Branch> by_name;
  for (const auto& [node, counts] : callee.parts) {
    const uint32_t parent = tree[node].parent;
    if (parent == 0) continue;
    Branch& caller = by_name[tree[parent].name];
    caller.name = tree[parent].name;
    caller.counts += counts;
    caller.is_guessed |= tree[parent].is_guessed;
    caller.parts.push_back({parent, counts});
  }
  std::vector<Branch> callers;
  callers.reserve(by_name.size());
  for (auto& [name, caller] : by_name) callers.push_back(std::move(caller));
  return callers;
}

}  // namespace

void print_callers(const Profile& profile, std::FILE* out, const Options& options) {
  TextReport report(profile, out);
  FrameNames& names = report.names();
  const bool is_named = !options.function.empty();
  // A function that is named need have no samples of its own.
  const Measure measure = is_named && options.sort.empty() ? &Tally::total : measure_of(options);
  std::vector<HotFunction> functions = find_hot_functions(profile, names, measure);
  if (is_named) {
    const Pattern pattern("--function", options.function);
    std::erase_if(functions, [&](const HotFunction& hot) { return !pattern.occurs_in(names[hot.name].text); });
    if (functions.empty()) {
      throw Failure("no function that matches --function '{}' has samples; see the names in the summary",
                    printable(options.function));
    }
  }
  const size_t shown = std::min<size_t>(functions.size(), options.top != 0 ? options.top : functions_shown);
  const std::vector<CallNode> tree = add_up_calls(profile, names);

  report.print_preface();
  for (Branch& root : find_calls(tree, std::span(functions).first(shown), names.all().size())) {
    print_tree_heading(report, fmt::format("Function in {}, then its callers", report.module_of(root.name)));
    const TreeShape shape = {.branches_of = [&](const Branch& callee) { return callers_of(tree, callee); },
                             .least_share = least_part * report.shares().largest(root.counts, &Tally::total),
                             .most_levels = is_named ? SIZE_MAX : levels_shown,
                             .self_is_own = false};
    print_branches(report, std::move(root), shape);
  }
  if (is_named && shown < functions.size()) {
    report.line("");
    report.paragraph(fmt::format("{} of the {} functions that match are shown; --top shows more.", with_commas(shown),
                                 with_commas(functions.size())));
  }
}

}  // namespace unspool::report
