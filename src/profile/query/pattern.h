#pragma once

// What the user has typed or pasted to pick functions or threads.

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "profile/query/frame_names.h"

namespace unspool::profile {

// Which of the printable `names` the text means. A name as a report has printed it, whole or shortened, means that
// name. Anything else is a regular expression or plain text, and means the names in which it occurs. Throws a Failure
// that names `flag` if it is a malformed expression and occurs nowhere.
std::vector<bool> match_names(std::string_view flag, const std::string& text, std::span<const std::string_view> names);

// The same by NameId, for the names of all frames and those that `names` has so far.
std::vector<bool> match_functions(std::string_view flag, const std::string& text, const Profile& profile,
                                  FrameNames& names);

}  // namespace unspool::profile
