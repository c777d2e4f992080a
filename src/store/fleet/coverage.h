#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "profile/run.h"
#include "store/fleet/counts.h"

namespace unspool::store {

// Windows of one agent that start in one bin.
struct Watch {
  std::string host;
  uint64_t agent = 0;
  uint32_t time = 0;         // of the first
  uint64_t duration_ms = 0;  // of them all
  uint64_t lost = 0;         // samples, of any process

  static void visit(auto& row, auto&& visit) { visit(row.host, row.agent, row.time, row.duration_ms, row.lost); }
};

struct Watches {
  std::vector<Watch> all;
  std::vector<Watch> of_waits;  // those of the windows that recorded waits too

  void keep_hosts(const std::set<std::string>& hosts);
};

// Sets the run's start, duration, losses and coverages. Its axis has the bins of `counts`, which has included every
// watch, and reaches out to [from, to) as far as there are bins to spare. 0 is no such end.
void set_coverage(profile::Run& run, const Counts& counts, const Watches& watches, uint32_t from, uint32_t to);

}  // namespace unspool::store
