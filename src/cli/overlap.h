#pragma once

#include <optional>
#include <string>

#include "cli/input.h"
#include "profile/run.h"

namespace unspool::cli {

// For a profile and its base that were both read from stores: a note, if samples can count in both.
std::optional<std::string> note_on_overlap(const InputOptions& input, const profile::Run& run,
                                           const InputOptions& base_input, const profile::Run& base_run);

}  // namespace unspool::cli
