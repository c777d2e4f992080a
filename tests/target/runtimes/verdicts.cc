#include "target/runtimes/verdicts.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

namespace unspool::test {
namespace {

// The most that a count with this mean reaches by chance, in all but about one run of a million.
double at_most(double mean) { return mean + 5 * std::sqrt(mean) + 4; }

std::string commonest(Recording recording) {
  std::ranges::sort(recording.stacks, std::greater(), &FoldedStack::count);
  recording.stacks.resize(std::min<size_t>(recording.stacks.size(), 12));
  std::string text;
  for (const FoldedStack& stack : recording.stacks) {
    text += fmt::format("{} {}", stack.count, stack.incomplete);
    for (const std::string& frame : stack.frames) text += ";" + frame;
    text += "\n";
  }
  return text;
}

}  // namespace

std::string runtime_program(const char* variable, const char* debians) {
  const char* chosen = std::getenv(variable);
  return chosen != nullptr ? chosen : debians;
}

int length_factor() { return std::stoi(runtime_program("UNSPOOL_TEST_LENGTH", "1")); }

std::vector<FoldedStack> folded_stacks(const Recorder& recorder, const Words& options) {
  Words command = {tool_path(), "report", "--format", "folded", recorder.folder() / "unspool.db"};
  command.insert(command.end(), options.begin(), options.end());
  return parse_folded(output_of(command));
}

bool is_marked(const FoldedStack& stack) {
  return !stack.incomplete.empty() || std::ranges::any_of(stack.frames, [](const std::string& frame) {
    return frame.starts_with("[unread ") || frame == "[missing caller]";
  });
}

void Verdicts::expect(const std::string& subject, double right_share) const {
  const auto all = static_cast<double>(samples());
  fmt::print("verdicts: {}: {} samples, {:.2f}% right, {:.2f}% marked, {:.2f}% wrong\n", subject, samples(),
             100 * static_cast<double>(right) / all, 100 * static_cast<double>(marked.samples) / all,
             100 * static_cast<double>(wrong.samples) / all);
  EXPECT_GE(right, 100);
  EXPECT_LE(wrong.samples, at_most(all / 1000)) << commonest(wrong);
  EXPECT_LE(marked.samples + wrong.samples, at_most(all * (1 - right_share))) << commonest(marked);
}

Verdicts judge(const std::vector<FoldedStack>& stacks,
               const std::function<std::optional<bool>(const FoldedStack&)>& is_right) {
  Verdicts verdicts;
  for (const FoldedStack& stack : stacks) {
    const std::optional<bool> verdict = is_right(stack);
    if (!verdict) continue;
    if (*verdict && !is_marked(stack)) {
      verdicts.right += stack.count;
      continue;
    }
    Recording& others = is_marked(stack) ? verdicts.marked : verdicts.wrong;
    others.stacks.push_back(stack);
    others.samples += stack.count;
  }
  return verdicts;
}

}  // namespace unspool::test
