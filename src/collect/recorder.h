#pragma once

#include <cstdint>
#include <functional>

#include "binary/origin.h"
#include "collect/collector.h"
#include "sources/live/target.h"

namespace unspool::collect {

struct RecordOptions {
  sources::TargetOptions target;
  sources::SamplingOptions sampling;
  std::function<std::unique_ptr<sources::Engine>(const sources::Scope&, const sources::SamplingOptions&)> start_engine =
      sources::start_engine;
};

struct RecordResult {
  int exit_status = 0;
  SampleCounts counts;
  uint64_t target_cpu_ns = 0;
  uint64_t start_ns = 0;                // on the monotonic clock
  std::vector<binary::Origin> origins;  // by module id
  profile::Profile profile;             // without the samples, which the sink has taken
};

// Samples the target into the sink. Whatever can go wrong at the start throws before the command runs, and before
// Sink::begin().
RecordResult record(const RecordOptions& options, profile::Sink& sink, const NameFrames& name_frames);

}  // namespace unspool::collect
