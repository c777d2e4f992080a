#pragma once

#include <cstdio>

#include "profile/thread_stacks.h"

namespace unspool::report {

// Both list each stack once, with all the threads that have it, unless `merges` is false.
void print_thread_listing(const profile::ThreadStacks& stacks, bool merges, std::FILE* out);
void print_thread_json(const profile::ThreadStacks& stacks, bool merges, std::FILE* out);

}  // namespace unspool::report
