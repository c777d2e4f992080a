#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <vector>

namespace unspool::sources {

// Notices CPUs that come online, also those that have been offline only between two looks.
class CpuHotplug {
 public:
  CpuHotplug();

  std::vector<int> known_cpus() const;

  // Calls `attach` for each CPU that has come online since it was last seen. One that it gives false for comes again.
  void look(const std::function<bool(int cpu)>& attach);

 private:
  std::map<int, ino_t> seen_;
};

}  // namespace unspool::sources
