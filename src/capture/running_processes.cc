#include "capture/running_processes.h"

#include <fmt/core.h>

#include <array>
#include <utility>

#include "arch/architectures.h"
#include "process/live_memory.h"
#include "process/procfs.h"
#include "support/clock.h"
#include "support/file.h"

namespace unspool::capture {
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
    case Scope::Kind::process: return process::list_process_tree(scope.pid);
    case Scope::Kind::cgroup: return process::list_cgroup(scope.path);
    case Scope::Kind::machine: return process::list_all_processes();
  }
  return {};
}

void describe_process(pid_t pid, std::vector<Event>& events) {
  for (const pid_t tid : process::list_threads(pid))
    append(events, 0, pid, tid).what = Renamed{process::read_thread_name(pid, tid)};
  for (process::MappingInfo& mapping : process::read_mappings(pid)) {
    if (mapping.executable) append(events, 0, pid, pid).what = Mapped{std::move(mapping)};
  }
}

void describe_blocked_thread(pid_t pid, pid_t tid, std::vector<Event>& events) {
  // The time comes first: if the thread wakes from here on, its switch is later than this.
  const uint64_t time = now_ns();
  const std::optional<process::BlockedAt> place = process::read_blocked_at(pid, tid);
  if (!place) return;
  std::array<uint8_t, 32 << 10> stack;
  Sampled sample = {.leaves_cpu = true};
  sample.user.machine = HostArch::elf_machine;
  sample.user.pc = sample.user.registers[HostArch::pc] = place->pc;
  sample.user.registers[HostArch::sp] = place->sp;
  sample.user.known = uint64_t{1} << HostArch::pc | uint64_t{1} << HostArch::sp;
  sample.user.stack = {stack.data(), process::read_memory(pid, place->sp, stack), place->sp};
  sample.keep_stack();
  append(events, time, pid, tid).what = std::move(sample);
  append(events, time, pid, tid).what = Switched::blocked;
}

}  // namespace unspool::capture
