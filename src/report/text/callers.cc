#include <functional>
#include <utility>

#include "report/formats.h"
#include "report/text/function_trees.h"

namespace unspool::report {
namespace {

std::vector<Branch> callers_of(const std::vector<CallNode>& tree, const Branch& callee) {
  std::vector<Branch> callers;
  for (const auto& [node, counts] : callee.parts) {
    const uint32_t parent = tree[node].parent;
    if (parent != 0) callers.push_back({tree[parent].name, counts, tree[parent].is_guessed, {{parent, counts}}});
  }
  return merge_branches(std::move(callers));
}

}  // namespace

void print_callers(const Profile& profile, std::FILE* out, const Options& options) {
  constexpr size_t levels_shown = 5;  // unless the user has named the function
  print_function_trees(
      profile, out, options,
      {.relatives = "callers",
       .branches_in = [](const std::vector<CallNode>& tree) { return std::bind_front(callers_of, std::cref(tree)); },
       .least_part = 0.05,
       .most_levels = options.function.empty() ? levels_shown : SIZE_MAX,
       .self_is_own = false});
}

}  // namespace unspool::report
