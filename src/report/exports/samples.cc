#include "report/exports/samples.h"

#include <algorithm>
#include <tuple>

#include "profile/id_table.h"
#include "support/clock.h"

namespace unspool::report {
namespace {

auto identity(const MergedSample& sample) { return std::tuple(sample.stack, sample.ending, sample.thread); }

uint64_t key(const MergedSample& sample) {
  return (uint64_t{sample.stack} << 32 | sample.thread << 4) + static_cast<uint64_t>(sample.ending);
}

}  // namespace

uint64_t period_ns(const profile::Run& run) {
  const auto mentions = [&](const char* text) { return run.event.find(text) != std::string::npos; };
  const bool ticks_with_time = mentions("clock") || mentions("timer") || (mentions("cycles") && !mentions("stall"));
  const bool is_one_event = !mentions(", ");
  return !run.trace && run.frequency_hz > 0 && ticks_with_time && is_one_event ? second / run.frequency_hz : 0;
}

std::vector<MergedSample> merge_samples(std::span<const profile::Sample> samples,
                                        std::span<const profile::Call> calls) {
  std::vector<MergedSample> merged;
  profile::IdTable<MergedSample, key> index;
  const auto row_of = [&](const profile::Sample& sample) -> MergedSample& {
    const MergedSample wanted = {sample.stack, sample.thread, sample.ending};
    const auto matches = [&](const MergedSample& row) { return identity(row) == identity(wanted); };
    return merged[index.intern(merged, key(wanted), matches, [&] { return wanted; })];
  };
  for (const profile::Sample& sample : samples) row_of(sample).count += sample.count;
  for (const profile::Call& call : calls) row_of(samples[call.sample]).duration_ns += call.duration_ns.value_or(0);
  std::ranges::sort(merged, {}, [](const MergedSample& sample) { return identity(sample); });
  return merged;
}

std::vector<std::vector<uint32_t>> samples_by_thread(const profile::Profile& profile) {
  std::vector<std::vector<uint32_t>> threads(profile.threads.size());
  for (uint32_t id = 0; id < profile.samples.size(); ++id) threads[profile.samples[id].thread].push_back(id);
  const auto order = [&](uint32_t id) { return std::pair(profile.samples[id].time_ns, id); };
  for (std::vector<uint32_t>& samples : threads) {
    if (!std::ranges::is_sorted(samples, {}, order)) std::ranges::sort(samples, {}, order);
  }
  return threads;
}

}  // namespace unspool::report
