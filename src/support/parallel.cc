#include "support/parallel.h"

#include <sched.h>

#include <algorithm>
#include <future>
#include <vector>

namespace unspool {

void run_in_parallel(size_t task_count, const std::function<void(Tasks&)>& work) {
  cpu_set_t allowed;
  const size_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  Tasks tasks(task_count);
  std::vector<std::future<void>> others;
  // With both policies, a share whose thread cannot start is done by get().
  for (size_t i = 1; i < std::min(cores, task_count); ++i) {
    others.push_back(std::async(std::launch::async | std::launch::deferred, work, std::ref(tasks)));
  }
  if (task_count > 0) work(tasks);
  for (std::future<void>& other : others) other.get();
}

}  // namespace unspool
