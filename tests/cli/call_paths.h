#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "cli/recorder.h"

namespace unspool::test {

// Frames are written outermost first, with ';' between them. A frame is a name, a prefix followed by '*', or several of
// those with '|' between them. A last frame of "..." stands for any deeper calls.
struct CallPath {
  std::string comm;
  std::string root;         // from the thread's entry
  std::string calls;        // what the test is about
  bool may_be_cut = false;  // a stack may stop short of the entry, inside `root`, if it is marked as incomplete
};

// glibc's inner functions have names only in a static program or with its debug file.
inline const std::string from_main = "_start;__libc_start_main*;__libc_start_call_main|libc.so.6+0x*;main";
inline const std::string from_clone = "clone*|__clone*|libc.so.6+0x*;start_thread|libc.so.6+0x*";

// The path of tests/programs/chain.c, however it was built.
inline CallPath chain_path(const std::string& comm) { return {comm, from_main, "outer;middle;spin"}; }

// Succeeds if the recording shows these paths and nothing that contradicts them:
//  - every path has a sample at its end;
//  - every sample with a frame that some `calls` names outright lies on a path, frame for frame from the entry;
//  - those samples are most of the recording, and nearly all the others, from start-up and exit, are complete.
// Kernel frames, and the calls that keep_going() makes, are left out of the comparison.
testing::AssertionResult shows_exactly(const Recording& recording, const std::vector<CallPath>& paths);

// Whether /proc/kallsyms lists the name.
bool is_kernel_function(const std::string& name);

// The samples whose frames, the kernel's included, start as `frames` says.
uint64_t samples_under(const Recording& recording, const std::string& frames);

std::ostream& operator<<(std::ostream& stream, const Recording& recording);

}  // namespace unspool::test
