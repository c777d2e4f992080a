#include "collect/stacks.h"

#include <algorithm>

#include "harness/files.h"
#include "harness/process.h"

namespace unspool::test {
namespace {

// From "\t ADDRESS NAME (FILE)".
PerfFrame parse_frame(const std::string& line) {
  size_t digits_end = 0;
  const uint64_t address = std::stoull(line, &digits_end, 16);
  const size_t file = line.rfind(" (");
  return {address, line.substr(digits_end + 1, file - digits_end - 1), line.substr(file + 2, line.size() - file - 3)};
}

}  // namespace

std::vector<PerfSample> perf_samples(const std::string& file) {
  const std::string text = output_of({"perf", "script", "-i", file, "--no-inline", "--ns", "--max-stack=8192", "-F",
                                      "comm,tid,time,event,ip,sym,dso"});
  std::vector<PerfSample> samples;
  for (const std::string& line : split(text, '\n')) {
    if (line.starts_with('\t')) {
      samples.back().frames.push_back(parse_frame(line));
    } else if (!line.empty()) {
      samples.push_back({line, {}});
    }
  }
  for (PerfSample& sample : samples) std::ranges::reverse(sample.frames);
  return samples;
}

std::vector<FoldedStack> our_stacks(const std::string& file, const Words& options) {
  Words command = {tool_path(), "report", "--format", "folded", file};
  command.insert(command.end(), options.begin(), options.end());
  return parse_folded(output_of(command));
}

Words names_of(const PerfSample& sample) {
  Words names;
  for (const PerfFrame& frame : sample.frames) names.push_back(frame.name);
  return names;
}

std::string joined(const Words& frames) {
  std::string text;
  for (const std::string& frame : frames) text += (text.empty() ? "" : ";") + frame;
  return text;
}

Counts counts_of(const std::vector<PerfSample>& samples) {
  Counts counts;
  for (const PerfSample& sample : samples) ++counts[joined(names_of(sample))];
  return counts;
}

Counts counts_of(const std::vector<FoldedStack>& stacks) {
  Counts counts;
  for (const FoldedStack& stack : stacks) counts[joined(stack.frames)] += stack.count;
  return counts;
}

Counts from_frame(const std::string& first, const Counts& counts) {
  Counts inner;
  for (const auto& [stack, count] : counts) {
    const size_t start = (";" + stack + ";").find(";" + first + ";");
    if (start != std::string::npos) inner[stack.substr(start)] += count;
  }
  return inner;
}

uint64_t total(const Counts& counts) {
  uint64_t sum = 0;
  for (const auto& [stack, count] : counts) sum += count;
  return sum;
}

}  // namespace unspool::test
