#pragma once

// Trees whose roots are functions: of their callers, or of their callees.

#include <cstddef>
#include <functional>
#include <vector>

#include "profile/query/call_totals.h"
#include "report/text/tree_printer.h"

namespace unspool::report {

struct FunctionTrees {
  const char* relatives = "";  // for the heading
  std::function<BranchesOf(const std::vector<CallNode>&)> branches_in;
  double least_part = 0;  // of the root
  size_t most_levels = SIZE_MAX;
  bool self_is_own = true;
};

// A tree for each of the hottest functions, or of those that the options name. Throws Failure if they name none.
void print_function_trees(const Profile& profile, std::FILE* out, const Options& options, const FunctionTrees& trees);

// Those with one name become one.
std::vector<Branch> merge_branches(std::vector<Branch> branches);

}  // namespace unspool::report
