#include "sources/live/thread_status.h"

#include <fmt/core.h>
#include <sys/syscall.h>

#include <string>
#include <string_view>

#include "support/file.h"
#include "support/text.h"
#include "target/live_memory.h"
#include "target/procfs.h"

namespace unspool::sources {
namespace {

std::string read_status_line(pid_t tid, std::string_view label) {
  const std::string status = read_file(fmt::format("/proc/{}/status", tid)).value_or("");
  const size_t start = status.find(label);
  if (start == std::string::npos) return "";
  std::string_view rest = std::string_view(status).substr(start + label.size());
  return std::string(take_until(rest, '\n'));
}

std::optional<FutexCall> read_futex_call(pid_t pid, pid_t tid) {
  const std::string line = read_file(fmt::format("/proc/{}/task/{}/syscall", pid, tid)).value_or("");
  std::string_view rest = line;
  if (take_number(rest) != SYS_futex) return std::nullopt;
  const auto next = [&] {
    take_until(rest, 'x');
    return take_number(rest, 16);
  };
  return FutexCall{next(), next(), next(), next()};
}

}  // namespace

const char* read_blocked_state(pid_t tid) {
  const std::string state = read_status_line(tid, "\nState:\t");
  if (state.starts_with('D')) return "uninterruptible";
  if (state.starts_with('T')) return "stopped";
  return state.starts_with('t') ? "traced" : "sleeping";
}

// Not from /proc/TID/stat, which adds up all the threads of the process.
int read_last_cpu(pid_t pid, pid_t tid) {
  constexpr int cpu_field = 39;
  const std::string stat = read_file(fmt::format("/proc/{}/task/{}/stat", pid, tid)).value_or("");
  std::string_view fields = std::string_view(stat).substr(stat.rfind(')') + 1);
  for (int number = 2; number < cpu_field; ++number) take_until(fields, ' ');
  return static_cast<int>(take_number(fields));
}

uint32_t read_own_id(pid_t tid) {
  std::string ids = read_status_line(tid, "\nNSpid:");
  if (ids.empty()) ids = read_status_line(tid, "\nPid:");  // a kernel without namespaces
  std::string_view last = std::string_view(ids).substr(ids.rfind('\t') + 1);
  return static_cast<uint32_t>(take_number(last));
}

std::map<pid_t, MutexWait> read_mutex_waits(pid_t pid, const std::map<pid_t, uint64_t>& futexes) {
  struct Waiter {
    uint64_t switches;
    FutexCall call;
  };
  std::map<pid_t, Waiter> waiters;
  for (const auto& [tid, futex] : futexes) {
    const uint64_t switches = target::read_switch_count(tid);
    if (const auto call = read_futex_call(pid, tid); call && call->address == futex) waiters[tid] = {switches, *call};
  }
  std::map<pid_t, MutexWait> waits;
  for (const auto& [tid, waiter] : waiters) {
    target::LiveMemory memory(tid);
    if (const std::optional<MutexWait> wait = find_mutex_wait(waiter.call, memory)) waits[tid] = *wait;
  }
  // A thread that has woken either still runs, or has blocked again, which counts as a switch.
  std::erase_if(waits, [&](const auto& entry) {
    const Waiter& before = waiters.at(entry.first);
    return read_futex_call(pid, entry.first) != before.call ||
           target::read_switch_count(entry.first) != before.switches;
  });
  return waits;
}

}  // namespace unspool::sources
