#include "report/exports/samples.h"

#include <algorithm>
#include <tuple>
#include <unordered_map>

#include "profile/id_table.h"
#include "profile/labels.h"

namespace unspool::report {
namespace {

auto identity(const MergedSample& sample) {
  return std::tuple(sample.stack, sample.ending, sample.thread, sample.event);
}

uint64_t key(const MergedSample& sample) {
  return (uint64_t{sample.stack} << 32 | sample.thread << 4) + static_cast<uint64_t>(sample.ending);
}

}  // namespace

std::vector<MergedSample> merge_samples(const Profile& profile, std::span<const Sample> samples) {
  const LabelReader durations(profile, duration_label);
  std::vector<MergedSample> merged;
  IdTable<MergedSample, key> index;
  for (const Sample& sample : samples) {
    const MergedSample wanted = {sample.stack, sample.thread, sample.ending, sample.event};
    const auto matches = [&](const MergedSample& row) { return identity(row) == identity(wanted); };
    MergedSample& sum = merged[index.intern(merged, key(wanted), matches, [&] { return wanted; })];
    sum.count += sample.count;
    sum.weight += sample.weight;
    sum.duration_ns += durations.of(sample).value_or(0);
  }
  std::ranges::sort(merged, {}, [](const MergedSample& sample) { return identity(sample); });
  return merged;
}

std::vector<ThreadId> find_tracks(const Profile& profile, FrameNames& names) {
  std::vector<ThreadId> tracks;
  tracks.reserve(profile.threads.size());
  std::unordered_map<NameId, ThreadId> first_of_group;
  for (ThreadId id = 0; id < profile.threads.size(); ++id)
    tracks.push_back(profile.grouped_by.empty() ? id
                                                : first_of_group.try_emplace(names.of_group(id), id).first->second);
  return tracks;
}

std::string_view name_of_track(const Profile& profile, FrameNames& names, ThreadId track) {
  return profile.grouped_by == no_grouping ? std::string_view("all") : names[names.of_group(track)].text;
}

std::vector<std::vector<uint32_t>> samples_by_track(const Profile& profile, std::span<const ThreadId> tracks) {
  std::vector<std::vector<uint32_t>> threads(profile.threads.size());
  for (uint32_t id = 0; id < profile.samples.size(); ++id) threads[tracks[profile.samples[id].thread]].push_back(id);
  const auto order = [&](uint32_t id) { return std::pair(profile.samples[id].time_ns, id); };
  for (std::vector<uint32_t>& samples : threads) {
    if (!std::ranges::is_sorted(samples, {}, order)) std::ranges::sort(samples, {}, order);
  }
  return threads;
}

}  // namespace unspool::report
