#pragma once

// Samples in the orders in which the exports need them.

#include <cstdint>
#include <span>
#include <vector>

#include "profile/query/frame_names.h"
#include "report/formats.h"

namespace unspool::report {

// All the samples of one thread with one stack and event.
struct MergedSample {
  StackId stack = no_id;
  ThreadId thread = 0;
  Ending ending = Ending::complete;
  EventId event = 0;
  uint64_t count = 0;
  uint64_t weight = 0;
  uint64_t duration_ns = 0;  // the sum of their duration labels
};

// In order of stack, ending and thread.
std::vector<MergedSample> merge_samples(const Profile& profile, std::span<const Sample> samples);

// A viewer has a track for each thread, or for each group if the user has asked for any. By thread: the first thread
// of its track.
std::vector<ThreadId> find_tracks(const Profile& profile, FrameNames& names);
std::string_view name_of_track(const Profile& profile, FrameNames& names, ThreadId track);

// By the first thread of each track, the indexes of its samples in order of time.
std::vector<std::vector<uint32_t>> samples_by_track(const Profile& profile, std::span<const ThreadId> tracks);

}  // namespace unspool::report
