#pragma once

// One file's stacks as unspool and as perf read them, in one form.

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "harness/folded.h"

namespace unspool::test {

using Words = std::vector<std::string>;
using Counts = std::map<std::string, uint64_t>;  // of samples, by "outermost;...;innermost"

struct PerfFrame {
  uint64_t address = 0;
  std::string name;
  std::string file;

  bool in_kernel() const { return address >> 63 != 0; }
  bool operator==(const PerfFrame&) const = default;
};

struct PerfSample {
  std::string heading;            // the thread, time, period and event
  std::vector<PerfFrame> frames;  // outermost first
};

std::vector<PerfSample> perf_samples(const std::string& file);

std::vector<FoldedStack> our_stacks(const std::string& file, const Words& options = {});

Words names_of(const PerfSample& sample);
std::string joined(const Words& frames);

Counts counts_of(const std::vector<PerfSample>& samples);
Counts counts_of(const std::vector<FoldedStack>& stacks);

// Each stack from its frame `first` on, less the stacks that have none.
Counts from_frame(const std::string& first, const Counts& counts);

uint64_t total(const Counts& counts);

}  // namespace unspool::test
