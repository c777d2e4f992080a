#pragma once

// Running a test's checks at the end of a route, and comparing our walks there with each other and with glibc's.

#include <unspool/unspool.h>

#include <functional>
#include <string>
#include <vector>

#include "library/programs/route.h"

namespace unspool::test {

using Route = std::vector<hop>;
using Pcs = std::vector<void*>;

constexpr unspool_caching caching_modes[] = {UNSPOOL_CACHE_ALL, UNSPOOL_CACHE_RULES, UNSPOOL_CACHE_NONE};

struct Walk {
  std::vector<unspool_frame> frames;
  unspool_end end;

  Pcs pcs() const;

  // The first frame whose pc lies in the first `size` bytes of a function. Throws if there is none.
  size_t index_in(hop_function* function, size_t size = 32) const;
};

void at_end_of(Route route, const std::function<void()>& action);

// With no context, the first frame is this function's own.
Walk walk_from(const void* context = nullptr);

// Both kinds of walk, cut at `max` frames, with the caching that is set.
void expect_same_as_glibc(int max = 4096);

// The same in every mode, cold and warm.
void expect_always_same_as_glibc();

std::string local_program(const std::string& name);

}  // namespace unspool::test
