#pragma once

// The groups that a report lists samples under. They are the first level of its trees.

#include <string>
#include <string_view>
#include <vector>

#include "profile/profile.h"
#include "profile/query/frame_names.h"
#include "profile/query/shares.h"

namespace unspool::profile {

// Sets the profile's `grouped_by`, and its threads' groups. With a base, those have no ids, which would never be the
// same in both. Throws Failure if `by` is neither a known way nor a label.
void group_samples(Profile& profile, const std::string& by);

bool can_group_by(const Profile& profile, const std::string& by);

// Groups the threads whose names differ only in their numbers.
void pool_threads(Profile& profile);

// By thread: the name of its pool, such as "worker-*", or an empty one.
std::vector<std::string> find_thread_pools(const Profile& profile);

// As in "worker-1 (4711)".
std::string name_with_id(const Thread& thread);

// The name that the kernel gives a program's thread.
std::string_view thread_name_of(std::string_view program);

// Whether the user has asked for groups.
inline bool has_groups(const Profile& profile) {
  return !profile.grouped_by.empty() && profile.grouped_by != no_grouping;
}

struct Group {
  NameId name = 0;
  Counts counts;
};

// Those that the user has asked for, by falling Shares::rank(), then by name.
std::vector<Group> find_groups(const Profile& profile, FrameNames& names);

Selection select_group(const Profile& profile, FrameNames& names, NameId group);

}  // namespace unspool::profile
