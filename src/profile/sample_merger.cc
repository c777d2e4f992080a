#include "profile/sample_merger.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "support/clock.h"

namespace unspool::profile {
namespace {

auto key(const Sample& sample) {
  return std::tie(sample.time_ns, sample.thread, sample.stack, sample.ending, sample.event, sample.first_label,
                  sample.label_count);
}

// Gives samples with equal labels the same run of them, so that they compare equal, and drops the other runs.
void share_labels(Profile& profile) {
  std::vector<Label> shared;
  std::map<std::vector<std::pair<LabelKeyId, uint64_t>>, uint32_t> starts;
  std::vector<std::pair<LabelKeyId, uint64_t>> content;
  for (Sample& sample : profile.samples) {
    const std::span<const Label> labels = profile.labels_of(sample);
    if (labels.empty()) continue;
    content.clear();
    for (const auto& [key, value] : labels) content.emplace_back(key, value);
    const auto [entry, is_new] = starts.try_emplace(content, shared.size());
    if (is_new) shared.insert(shared.end(), labels.begin(), labels.end());
    sample.first_label = entry->second;
  }
  profile.labels = std::move(shared);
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
  share_labels(profile);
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
