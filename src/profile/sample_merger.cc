#include "profile/sample_merger.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "support/clock.h"

namespace unspool::profile {
namespace {

auto key(const Sample& sample) {
  return std::tie(sample.time_ns, sample.thread, sample.stack, sample.ending, sample.event, sample.first_label,
                  sample.label_count);
}

void merge(std::vector<Sample>& samples, uint64_t step_ns) {
  for (Sample& sample : samples) sample.time_ns -= sample.time_ns % step_ns;
  std::ranges::sort(samples, {}, key);
  size_t kept = 0;
  for (const Sample& sample : samples) {
    if (kept > 0 && key(samples[kept - 1]) == key(sample)) {
      samples[kept - 1].count += sample.count;
      samples[kept - 1].weight += sample.weight;
    } else {
      samples[kept++] = sample;
    }
  }
  samples.resize(kept);
}

}  // namespace

void SampleMerger::flush(Profile& profile) {
  std::vector<Sample>& samples = profile.samples;
  if (samples.size() < limit_) return;
  step_ns_ = std::max(step_ns_, 10 * millisecond);
  merge(samples, step_ns_);
  while (samples.size() > limit_ / 2 && samples.back().time_ns > 0) merge(samples, step_ns_ *= 10);
  limit_ = std::max(limit_, 2 * samples.size());
}

void SampleMerger::add_note(Run& run) const {
  if (step_ns_ == 0) return;
  run.notes.push_back(
      fmt::format("To save memory, the times of samples are rounded to {} ms. 'unspool convert' keeps them exact.",
                  step_ns_ / millisecond));
}

}  // namespace unspool::profile
