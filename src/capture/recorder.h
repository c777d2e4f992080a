#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "capture/collector.h"
#include "capture/target.h"
#include "process/origin.h"
#include "profile/builder.h"

namespace unspool::capture {

struct RecordOptions {
  TargetOptions target;
  std::string output;
  SamplingOptions sampling;
  std::function<std::unique_ptr<Engine>(const Scope&, const SamplingOptions&)> start_engine = capture::start_engine;
};

struct RecordResult {
  int exit_status = 0;
  Tally tally;
  uint64_t target_cpu_ns = 0;
  uint64_t start_ns = 0;                 // on the monotonic clock
  std::vector<process::Origin> origins;  // by module id
};

// Names the frames that have been added since its last call. The origins are by module id.
using NameFrames = std::function<void(profile::Builder&, std::span<const process::Origin>)>;

// Samples the target into a recording. Whatever can go wrong at the start throws before the command runs, and leaves
// an earlier recording as it was.
RecordResult record(const RecordOptions& options, const NameFrames& name_frames);

}  // namespace unspool::capture
