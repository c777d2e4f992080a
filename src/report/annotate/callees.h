#pragma once

#include <span>

#include "report/annotate/draft.h"

namespace unspool::report {

// Adds to each indirect call the functions that the samples found under it, the hottest first.
void name_callees(std::span<Draft> drafts, const Profile& profile, FrameNames& names);

}  // namespace unspool::report
