#pragma once

#include "capture/recorder.h"
#include "cli/naming.h"

namespace unspool::cli {

// Records, saves the page beside the recording, and prints the summary.
capture::RecordResult record_and_report(const capture::RecordOptions& options, const NameOptions& names);

}  // namespace unspool::cli
