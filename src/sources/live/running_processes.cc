#include "sources/live/running_processes.h"

#include <utility>

#include "sources/live/stopped_thread.h"
#include "support/clock.h"
#include "target/procfs.h"

namespace unspool::sources {
namespace {

Event& append(std::vector<Event>& events, uint64_t time_ns, pid_t pid, pid_t tid) {
  Event& event = events.emplace_back();
  event.time_ns = time_ns;
  event.pid = pid;
  event.tid = tid;
  return event;
}

}  // namespace

std::vector<pid_t> list_processes(const Scope& scope) {
  switch (scope.kind) {
    case Scope::Kind::command: break;
    case Scope::Kind::process: return target::list_process_tree(scope.pid);
    case Scope::Kind::cgroup: return target::list_cgroup(scope.path);
    case Scope::Kind::machine: return target::list_all_processes();
  }
  return {};
}

void describe_process(pid_t pid, std::vector<Event>& events) {
  for (const pid_t tid : target::list_threads(pid))
    append(events, 0, pid, tid).what = Renamed{target::read_thread_name(pid, tid)};
  for (target::MappingInfo& mapping : target::read_mappings(pid)) {
    if (mapping.executable) append(events, 0, pid, pid).what = Mapped{std::move(mapping)};
  }
}

void describe_blocked_thread(pid_t pid, pid_t tid, std::vector<Event>& events) {
  // The time comes first: if the thread wakes from here on, its switch is later than this.
  const uint64_t time = now_ns();
  std::optional<Sampled> sample = sample_blocked_thread(pid, tid, 1 << 20);
  if (!sample) return;
  sample->leaves_cpu = true;
  append(events, time, pid, tid).what = std::move(*sample);
  append(events, time, pid, tid).what = Switched::blocked;
}

}  // namespace unspool::sources
