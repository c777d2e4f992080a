#include "sources/live/running_processes.h"

#include <unistd.h>

#include <utility>

#include "sources/live/stopped_thread.h"
#include "support/clock.h"
#include "support/text.h"
#include "target/procfs.h"

namespace unspool::sources {
namespace {

Event event_of(uint64_t time_ns, pid_t pid, pid_t tid, decltype(Event::what) what) {
  return {time_ns, static_cast<uint32_t>(pid), static_cast<uint32_t>(tid), std::move(what)};
}

// Of the children that it has waited for.
uint64_t time_of_children_ns(pid_t pid) {
  const uint64_t ticks = target::read_stat_field(pid, target::StatField::childrens_user_ticks) +
                         target::read_stat_field(pid, target::StatField::childrens_system_ticks);
  return ticks * (second / sysconf(_SC_CLK_TCK));
}

// Parents come first, so that a child that is reaped meanwhile is not counted twice.
uint64_t time_of_trees_ns(const std::vector<pid_t>& roots) {
  uint64_t total = 0;
  for (const pid_t pid : target::list_process_trees(roots)) {
    clockid_t clock = 0;
    if (clock_getcpuclockid(pid, &clock) == 0) total += now_ns(clock) + time_of_children_ns(pid);
  }
  return total;
}

}  // namespace

std::vector<pid_t> list_processes(const Scope& scope) {
  switch (scope.kind) {
    case Scope::Kind::command: break;
    case Scope::Kind::process: return target::list_process_trees(scope.pids);
    case Scope::Kind::cgroup: return target::list_cgroup(scope.path);
    case Scope::Kind::machine: return target::list_all_processes();
  }
  return {};
}

void describe_process(pid_t pid, std::vector<Event>& events) {
  for (const pid_t tid : target::list_threads(pid))
    events.push_back(event_of(0, pid, tid, Renamed{target::read_thread_name(pid, tid)}));
  for (target::MappingInfo& mapping : target::read_mappings(pid)) {
    if (mapping.executable) events.push_back(event_of(0, pid, pid, Mapped{std::move(mapping)}));
  }
}

void describe_blocked_thread(pid_t pid, pid_t tid, std::vector<Event>& events) {
  // The time comes first: if the thread wakes from here on, its switch is later than this.
  const uint64_t time = now_ns();
  std::optional<Sampled> sample = sample_blocked_thread(pid, tid, 1 << 20);
  if (!sample) return;
  sample->leaves_cpu = true;
  events.push_back(event_of(time, pid, tid, std::move(*sample)));
  events.push_back(event_of(time, pid, tid, Switched::blocked));
}

uint64_t read_cpu_time_ns(const Scope& scope) {
  if (scope.kind == Scope::Kind::process) return time_of_trees_ns(scope.pids);
  if (scope.kind != Scope::Kind::cgroup) return 0;
  const std::string text = read_file(scope.path + "/cpu.stat").value_or("");
  std::string_view rest = text;  // the first line is "usage_usec N"
  return take_until(rest, ' ') == "usage_usec" ? take_number(rest) * 1000 : 0;
}

}  // namespace unspool::sources
