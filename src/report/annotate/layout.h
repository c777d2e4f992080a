#pragma once

#include "report/annotate/draft.h"
#include "report/annotate/sources.h"

namespace unspool::report {

// Gives a draft that has its frames a row for each line and instruction of its function, without weights.
void lay_out(Draft& draft, const Profile& profile, FrameNames& names, const Listing& listing, Sources& sources);

}  // namespace unspool::report
