#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "profile/query/frame_names.h"
#include "profile/query/shares.h"
#include "report/text/text_report.h"

namespace unspool::report {

// A line of a printed tree. It stands for some nodes of the call tree, and some of the samples through each.
struct Branch {
  struct Part {
    uint32_t node = 0;
    Counts counts;
  };

  NameId name = no_id;  // no_id: the root of the call tree, or branches that were folded away
  Counts counts;
  bool is_guessed = false;  // in some of the samples through its nodes
  std::vector<Part> parts;
  bool is_group = false;  // it stands above a function's own tree, and has the same parts
};

using BranchesOf = std::function<std::vector<Branch>(const Branch&)>;

struct TreeShape {
  BranchesOf branches_of;
  double least_share = 0;  // smaller branches are folded away
  size_t most_levels = SIZE_MAX;
  bool self_is_own = true;  // no sample is in the self of both a branch and one that grows from it
};

void print_tree_heading(TextReport& report, const std::string& title);

// Prints `root`, if it has a name, and all that grows from it. Only a fork indents, so that a deep stack stays narrow.
void print_branches(TextReport& report, Branch root, const TreeShape& shape);

}  // namespace unspool::report
