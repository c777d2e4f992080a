#pragma once

#include <optional>
#include <string>

#include "cli/naming.h"
#include "collect/recorder.h"

namespace unspool::cli {

// The path that -o has named, or else the default, which must not hold some other file.
std::string recording_path(const std::optional<std::string>& named);

// Records, saves the page beside the recording, and prints the summary.
collect::RecordResult record_and_report(const collect::RecordOptions& options, const std::string& output,
                                        const NameOptions& names);

}  // namespace unspool::cli
