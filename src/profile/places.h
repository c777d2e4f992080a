#pragma once

#include "profile/profile.h"

namespace unspool::profile {

// The place in the function that was really called, past any calls inlined in it. no_id stays no_id.
inline PlaceId outermost_place(const Profile& profile, PlaceId place) {
  while (place != no_id && profile.places[place].inlined_at != no_id) place = profile.places[place].inlined_at;
  return place;
}

}  // namespace unspool::profile
