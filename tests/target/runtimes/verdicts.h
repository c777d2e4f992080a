#pragma once

// Judging a recording's stacks against the call paths that its program has planted.

#include <cstdint>
#include <functional>
#include <optional>
#include <ostream>
#include <string>

#include "cli/recorder.h"

namespace unspool::test {

// The program that the variable names, as scripts/test-runtimes sets it, or else Debian's.
std::string runtime_program(const char* variable, const char* debians);

// How many times as long as usual a program is to run. scripts/test-runtimes sets it.
int length_factor();

// The stacks of `unspool report --format folded OPTIONS`.
std::vector<FoldedStack> folded_stacks(const Recorder& recorder, const Words& options = {});

// It is cut, or says that frames are missing or unread.
bool is_marked(const FoldedStack& stack);

struct Verdicts {
  uint64_t right = 0;
  Recording marked;
  Recording wrong;  // without a mark

  uint64_t samples() const { return right + marked.samples + wrong.samples; }

  // Prints a line for scripts/test-runtimes, and fails the test if a share misses its bound by more than chance
  // explains.
  void expect(const std::string& subject, double right_share) const;
};

// `is_right` gives nothing for a stack that is no part of the planted work. It also gets the marked ones.
Verdicts judge(const std::vector<FoldedStack>& stacks,
               const std::function<std::optional<bool>(const FoldedStack&)>& is_right);

}  // namespace unspool::test
