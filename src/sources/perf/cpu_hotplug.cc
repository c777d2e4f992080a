#include "sources/perf/cpu_hotplug.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include "sources/perf/perf_ring.h"

namespace unspool::sources {
namespace {

// The kernel removes this folder when the CPU goes offline, and gives it a new inode when the CPU returns. Unlike
// uevents, that can be seen in a container and after a suspend.
ino_t topology_inode(int cpu) {
  struct stat status = {};
  return stat(fmt::format("/sys/devices/system/cpu/cpu{}/topology", cpu).c_str(), &status) == 0 ? status.st_ino : 0;
}

}  // namespace

CpuHotplug::CpuHotplug() {
  for (const int cpu : online_cpus()) seen_[cpu] = topology_inode(cpu);
}

std::vector<int> CpuHotplug::known_cpus() const {
  std::vector<int> cpus;
  cpus.reserve(seen_.size());
  for (const auto& [cpu, inode] : seen_) cpus.push_back(cpu);
  return cpus;
}

void CpuHotplug::look(const std::function<bool(int cpu)>& attach) {
  for (const int cpu : online_cpus()) {
    const ino_t inode = topology_inode(cpu);
    const auto seen = seen_.find(cpu);
    if ((seen == seen_.end() || seen->second != inode) && attach(cpu)) seen_[cpu] = inode;
  }
}

}  // namespace unspool::sources
