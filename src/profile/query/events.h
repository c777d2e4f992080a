#pragma once

#include <optional>
#include <string>
#include <vector>

#include "profile/profile.h"

namespace unspool::profile {

// Leaves only samples whose weights may be added, as every report needs. They are those of the event `wanted` or, if
// that is empty, of the event `usual`, or else of the first that has any. CPU time that was not asked for by name comes
// with the time blocked. Each wait gets a last frame such as [off-cpu]. Throws a Failure, which calls the profile
// `name`, if `wanted` means no event or several.
void select_events(Profile& profile, const std::string& wanted, const std::string& name, const std::string& usual = "");

// Whether each wait has a sample of its exact length, as in a trace.
inline bool is_measured_wait(const Event& event) {
  return event.is_wait() && event.period == 0 && event.frequency_hz == 0;
}

// After that: a sentence on the events that have samples and are not shown, if there are any.
std::optional<std::string> note_on_other_events(const Run& run);
std::string advise_on_other_events(const Run& run);  // for a report that shows a little of them

// The events whose names, as `usual`, each show other samples, the default first.
std::vector<Event> list_choices_of_event(const Profile& profile);

}  // namespace unspool::profile
