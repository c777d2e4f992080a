#include "sources/live/cpu_account.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "support/clock.h"
#include "support/text.h"
#include "target/procfs.h"

namespace unspool::sources {
namespace {

// Of the children that it has waited for.
uint64_t time_of_children_ns(pid_t pid) {
  const uint64_t ticks = target::read_stat_field(pid, target::StatField::childrens_user_ticks) +
                         target::read_stat_field(pid, target::StatField::childrens_system_ticks);
  return ticks * (second / sysconf(_SC_CLK_TCK));
}

// Parents come first, so that a child that is reaped meanwhile is not counted twice.
uint64_t time_of_tree_ns(pid_t root) {
  uint64_t total = 0;
  for (const pid_t pid : target::list_process_tree(root)) {
    clockid_t clock = 0;
    if (clock_getcpuclockid(pid, &clock) == 0) total += now_ns(clock) + time_of_children_ns(pid);
  }
  return total;
}

}  // namespace

// The first line is "usage_usec N".
uint64_t time_of_cgroup_ns(const std::string& folder) {
  const std::string text = read_file(folder + "/cpu.stat").value_or("");
  std::string_view rest = text;
  return take_until(rest, ' ') == "usage_usec" ? take_number(rest) * 1000 : 0;
}

uint64_t CpuAccount::used_ns() const { return std::max(read(), start_ns_) - start_ns_; }

uint64_t CpuAccount::read() const {
  if (scope_.kind == Scope::Kind::process) return time_of_tree_ns(scope_.pid);
  return scope_.kind == Scope::Kind::cgroup ? time_of_cgroup_ns(scope_.path) : 0;
}

}  // namespace unspool::sources
