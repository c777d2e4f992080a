#pragma once

#include <optional>
#include <string>

#include "cli/naming.h"
#include "collect/recorder.h"

namespace unspool::cli {

// What `record` and `trace` have in common.
struct RecordingOptions : collect::RecordOptions {
  std::optional<std::string> output;
  NameOptions names;
};

// -o and -d.
void define_recording_options(Command& command, RecordingOptions& options);

// Records, saves the page beside the recording, and prints the summary.
collect::RecordResult record_and_report(const RecordingOptions& options);

}  // namespace unspool::cli
