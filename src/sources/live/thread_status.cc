#include "sources/live/thread_status.h"

#include <fmt/core.h>
#include <sys/syscall.h>

#include <string>
#include <string_view>

#include "support/file.h"
#include "support/text.h"
#include "target/live_memory.h"
#include "target/proc_status.h"
#include "target/procfs.h"

namespace unspool::sources {
namespace {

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
  const target::ProcStatus status(tid);
  if (status.is_in_state("D")) return "uninterruptible";
  if (status.is_in_state("T")) return "stopped";
  return status.is_in_state("t") ? "traced" : "sleeping";
}

int read_last_cpu(pid_t pid, pid_t tid) {
  return static_cast<int>(target::read_stat_field(pid, tid, target::StatField::last_cpu));
}

// A kernel without namespaces has no NSpid.
uint32_t read_own_id(pid_t tid) {
  const target::ProcStatus status(tid);
  return static_cast<uint32_t>(status.number("NSpid", status.number("Pid")));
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
