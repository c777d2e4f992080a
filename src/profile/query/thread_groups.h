#pragma once

#include <string>
#include <vector>

#include "profile/thread_stacks.h"

namespace unspool::profile {

// The samples with equal frames and endings, in the order of each group's first. Unless `merges`, each is alone.
std::vector<std::vector<size_t>> group_by_stack(const ThreadStacks& stacks, bool merges);

// As in "SIGSEGV".
std::string name_of(const FatalSignal& signal);

}  // namespace unspool::profile
