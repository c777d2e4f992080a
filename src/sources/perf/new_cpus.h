#pragma once

#include <sys/types.h>

#include <map>
#include <vector>

#include "support/file.h"

namespace unspool::sources {

// Finds the CPUs that have come online, also those that were offline only for a moment.
class NewCpus {
 public:
  struct Arrival {
    int cpu;
    ino_t topology;
  };

  // Each is found again until it has been accepted.
  std::vector<Arrival> find() const;
  void accept(const Arrival& arrival) { topologies_[arrival.cpu] = arrival.topology; }

 private:
  ino_t topology_of(int cpu) const;

  // They stay open, since following their paths takes most of the time.
  const Descriptor folder_ = hold("/sys/devices/system/cpu");
  const Descriptor online_ = open_regular_file("/sys/devices/system/cpu/online");
  std::map<int, ino_t> topologies_;
};

}  // namespace unspool::sources
