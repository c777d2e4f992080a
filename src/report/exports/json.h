#pragma once

#include <string>
#include <string_view>

#include "profile/profile.h"

namespace unspool::report {

// printable(text) as a JSON string that is also safe inside a <script> element.
std::string json_string(std::string_view text);

// The object that `--format json` prints.
std::string json_overview(const profile::Profile& profile);

// For a profile that has a trace: its functions, their callers and the slowest calls.
std::string json_trace(const profile::Profile& profile);

}  // namespace unspool::report
