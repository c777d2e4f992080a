#pragma once

// From a profile as it is stored to what a report shows.

#include <optional>
#include <string>
#include <vector>

#include "profile/profile.h"
#include "profile/query/filter.h"

namespace unspool::profile {

struct NamedProfile {
  Profile profile;
  std::string name;  // for messages
};

struct ViewOptions {
  std::string event;  // if empty, the default one
  Filter filter;
  std::string by;              // see group_samples(); if empty, the names of threads
  bool pools_threads = false;  // in that case
  bool no_inline = false;
  bool folds_kernel = false;
  bool no_native = false;
  Comparison comparison = Comparison::amounts;
  bool keeps_all_wakers =
      false;                  // as a further event, but for the time: they answer for the waits that pass the filter
  size_t further_events = 0;  // how many are shown beside the default one, unless one is named
};

// A profile for each event that is shown, the default first. Each is filtered and grouped, and has its base. A further
// event is left out if the filter leaves nothing of it. Throws Failure if that happens to the first.
std::vector<Profile> make_views(NamedProfile input, std::optional<NamedProfile> base, const ViewOptions& options);

}  // namespace unspool::profile
