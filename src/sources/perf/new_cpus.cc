#include "sources/perf/new_cpus.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "sources/perf/perf_ring.h"

namespace unspool::sources {

std::vector<NewCpus::Arrival> NewCpus::find() const {
  std::array<char, 4096> list;
  const ssize_t size = pread(online_.get(), list.data(), list.size(), 0);
  std::vector<Arrival> arrivals;
  for (const int cpu : size > 0 ? parse_cpu_list({list.data(), static_cast<size_t>(size)}) : online_cpus()) {
    const ino_t topology = topology_of(cpu);
    const auto known = topologies_.find(cpu);
    if (known == topologies_.end() || known->second != topology) arrivals.push_back({cpu, topology});
  }
  return arrivals;
}

// The kernel removes this folder when the CPU goes offline, and gives it a new inode when the CPU returns. Unlike
// uevents, that can be seen in a container and after a suspend.
ino_t NewCpus::topology_of(int cpu) const {
  struct stat status = {};
  return fstatat(folder_.get(), fmt::format("cpu{}/topology", cpu).c_str(), &status, 0) == 0 ? status.st_ino : 0;
}

}  // namespace unspool::sources
