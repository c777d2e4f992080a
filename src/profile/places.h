#pragma once

#include "profile/profile.h"

namespace unspool::profile {

// The place in the function that was really called, past any calls inlined in it. no_id stays no_id.
inline LocationId outermost_location(const Profile& profile, LocationId place) {
  while (place != no_id && profile.locations[place].inlined_at != no_id) place = profile.locations[place].inlined_at;
  return place;
}

}  // namespace unspool::profile
