#include "cli/call_paths.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <set>
#include <span>

namespace unspool::test {
namespace {

using Frames = std::span<const std::string>;

bool frame_matches(const std::string& pattern, const std::string& frame) {
  return std::ranges::any_of(split(pattern, '|'), [&](const std::string& choice) {
    return choice.ends_with('*') ? frame.starts_with(choice.substr(0, choice.size() - 1)) : frame == choice;
  });
}

enum class Fit { none, on_the_way, at_the_end };

Fit fit(Frames patterns, Frames frames) {
  const bool open = patterns.back() == "...";
  if (open) patterns = patterns.first(patterns.size() - 1);
  if (frames.size() > patterns.size() && !open) return Fit::none;
  const size_t shared = std::min(patterns.size(), frames.size());
  if (!std::ranges::equal(patterns.first(shared), frames.first(shared), frame_matches)) return Fit::none;
  return shared == patterns.size() ? Fit::at_the_end : Fit::on_the_way;
}

Fit fit(const CallPath& path, const FoldedStack& stack) {
  if (stack.comm != path.comm) return Fit::none;
  const Words patterns = split(path.root + ";" + path.calls, ';');
  if (stack.incomplete.empty()) return fit(patterns, stack.frames);
  Fit best = Fit::none;
  const size_t most_missing = path.may_be_cut ? split(path.root, ';').size() : 0;
  for (size_t missing = 1; missing <= most_missing; ++missing) {
    best = std::max(best, fit(Frames(patterns).subspan(missing), stack.frames));
  }
  return best;
}

// An interrupt can put kernel frames on top of any stack.
FoldedStack program_part(FoldedStack stack) {
  Words& frames = stack.frames;
  while (!frames.empty() && (frames.back().starts_with("[kernel]") || is_kernel_function(frames.back()))) {
    frames.pop_back();
  }
  frames.erase(std::ranges::find(frames, "keep_going"), frames.end());
  return stack;
}

std::string folded_line(const FoldedStack& stack) {
  std::string line = stack.comm;
  if (!stack.incomplete.empty()) line += ";[incomplete: " + stack.incomplete + "]";
  for (const std::string& frame : stack.frames) line += ";" + frame;
  return line + " " + std::to_string(stack.count);
}

}  // namespace

testing::AssertionResult shows_exactly(const Recording& recording, const std::vector<CallPath>& paths) {
  std::set<std::string> named;
  for (const CallPath& path : paths) {
    for (const std::string& frame : split(path.calls, ';')) named.insert(frame);
  }

  std::string faults;
  std::set<const CallPath*> reached;
  uint64_t on_paths = 0;
  uint64_t elsewhere = 0;
  uint64_t incomplete_elsewhere = 0;
  for (const FoldedStack& whole : recording.stacks) {
    const FoldedStack stack = program_part(whole);
    if (stack.frames.empty()) continue;  // inside execve or exit, there is no user stack
    Fit best = Fit::none;
    for (const CallPath& path : paths) {
      const Fit found = fit(path, stack);
      if (found == Fit::at_the_end) reached.insert(&path);
      best = std::max(best, found);
    }
    if (best != Fit::none) {
      on_paths += stack.count;
    } else if (std::ranges::any_of(stack.frames, [&](const std::string& frame) { return named.contains(frame); })) {
      faults += "on no path: " + folded_line(whole) + "\n";
    } else {
      elsewhere += stack.count;
      if (!stack.incomplete.empty()) incomplete_elsewhere += stack.count;
    }
  }

  for (const CallPath& path : paths) {
    if (!reached.contains(&path)) faults += "no sample of: " + path.comm + ";" + path.root + ";" + path.calls + "\n";
  }
  if (on_paths <= elsewhere) faults += "most samples are on no path\n";
  if (incomplete_elsewhere > 3 + on_paths / 100) faults += "too many other stacks are incomplete\n";
  if (faults.empty()) return testing::AssertionSuccess();
  return testing::AssertionFailure() << faults << recording;
}

bool is_kernel_function(const std::string& name) {
  static const std::string symbols = contents_of("/proc/kallsyms");
  static std::map<std::string, bool> known;
  const auto [entry, is_new] = known.try_emplace(name);
  if (is_new) {
    // A name ends its line, or is followed by its module or by a suffix from the compiler.
    entry->second = std::ranges::any_of(std::string_view("\n\t."), [&](char end) {
      return std::strstr(symbols.c_str(), (" " + name + end).c_str()) != nullptr;
    });
  }
  return entry->second;
}

uint64_t samples_under(const Recording& recording, const std::string& frames) {
  const Words patterns = split(frames + ";...", ';');
  uint64_t count = 0;
  for (const FoldedStack& stack : recording.stacks) {
    if (fit(patterns, stack.frames) == Fit::at_the_end) count += stack.count;
  }
  return count;
}

std::ostream& operator<<(std::ostream& stream, const Recording& recording) {
  stream << recording.samples << " samples, " << recording.complete << " complete, " << recording.lost << " lost\n";
  std::vector<FoldedStack> stacks = recording.stacks;
  std::ranges::sort(stacks, std::greater(), &FoldedStack::count);
  stacks.resize(std::min<size_t>(stacks.size(), 20));
  for (const FoldedStack& stack : stacks) stream << folded_line(stack) << "\n";
  return stream;
}

}  // namespace unspool::test
