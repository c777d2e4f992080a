#pragma once

// Where threads wait, and for whom.

#include <string>
#include <vector>

#include "profile/profile.h"
#include "profile/query/frame_names.h"
#include "profile/query/shares.h"

namespace unspool::profile {

struct WaitingPlace {
  NameId function = 0;  // that is responsible
  std::string cause;    // its system call, "page fault", or "-" if that is not known
  Counts counts;
};

// `waits` has only such samples. By falling Shares::rank().
std::vector<WaitingPlace> find_waiting_places(const Profile& profile, FrameNames& names, Sides waits);

// Locks that have the same main waiter and holder.
struct ContendedLock {
  struct Party {
    std::string function;
    uint64_t time_ns = 0;
  };

  std::string address;  // of the one with most waiting
  size_t count = 1;
  uint64_t time_ns = 0;
  std::vector<Party> waiters;  // these two by falling time
  std::vector<Party> holders;
};

// The futexes that `waits` has, but for condition variables and the like, on which idle threads wait. `wakers` may be
// null. By falling time.
std::vector<ContendedLock> find_contended_locks(const Profile& waits, const Profile* wakers);

}  // namespace unspool::profile
