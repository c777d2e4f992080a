#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "binary/origin.h"
#include "collect/collector.h"
#include "profile/builder.h"
#include "sources/live/target.h"

namespace unspool::collect {

struct RecordOptions {
  sources::TargetOptions target;
  std::string output;
  sources::SamplingOptions sampling;
  std::function<std::unique_ptr<sources::Engine>(const sources::Scope&, const sources::SamplingOptions&)> start_engine =
      sources::start_engine;
};

struct RecordResult {
  int exit_status = 0;
  Tally tally;
  uint64_t target_cpu_ns = 0;
  uint64_t start_ns = 0;                // on the monotonic clock
  std::vector<binary::Origin> origins;  // by module id
};

// Names the frames that have been added since its last call. The origins are by module id.
using NameFrames = std::function<void(profile::Builder&, std::span<const binary::Origin>)>;

// Samples the target into a recording. Whatever can go wrong at the start throws before the command runs, and leaves
// an earlier recording as it was.
RecordResult record(const RecordOptions& options, const NameFrames& name_frames);

}  // namespace unspool::collect
