#include "sources/live/process_tracker.h"

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <utility>

#include "sources/live/running_processes.h"
#include "support/clock.h"
#include "support/text.h"

namespace unspool::sources {

void ProcessTracker::look_for_missed_execs(std::span<const Event> events) {
  std::unordered_set<uint32_t> settled;
  for (const Event& event : events) {
    const auto* renamed = std::get_if<Renamed>(&event.what);
    if ((renamed != nullptr && renamed->by_exec) || std::holds_alternative<Forked>(event.what))
      settled.insert(event.pid);
  }
  for (const Event& event : events) {
    if (!std::holds_alternative<Sampled>(event.what) || !settled.insert(event.pid).second) continue;
    const auto known = processes_.find(event.pid);
    if (known == processes_.end() || known->second.program.empty()) continue;
    const std::string program = target::read_program_name(static_cast<pid_t>(event.pid));
    known->second.is_stale |= !program.empty() && program != known->second.program;
  }
}

std::vector<Event> ProcessTracker::find_missing(const Event& event) {
  std::vector<Event> missing;
  if (std::holds_alternative<Sampled>(event.what)) describe_if_needed(event.pid, missing);
  if (const auto* forked = std::get_if<Forked>(&event.what);
      forked != nullptr && !processes_.contains(forked->parent_pid)) {
    describe_if_needed(forked->parent_pid, missing);
  }
  if (std::holds_alternative<CaughtUp>(event.what) && event.time_ns >= next_sweep_ns_) sweep(event.time_ns, missing);
  follow(event);
  return missing;
}

void ProcessTracker::follow(const Event& event) {
  if (std::holds_alternative<Sampled>(event.what)) {
    processes_[event.pid].threads.insert(event.tid);
  } else if (const auto* mapped = std::get_if<Mapped>(&event.what)) {
    std::string& program = processes_[event.pid].program;  // which is mapped before its loader, and below it
    if (program.empty() && mapped->mapping.executable) program = base_name(mapped->mapping.path);
  } else if (const auto* renamed = std::get_if<Renamed>(&event.what)) {
    Process& process = processes_[event.pid];
    if (renamed->by_exec) process = {.threads = std::move(process.threads)};
    process.threads.insert(event.tid);
  } else if (const auto* forked = std::get_if<Forked>(&event.what)) {
    const Process& parent = processes_[forked->parent_pid];
    if (event.pid != forked->parent_pid)
      processes_[event.pid] = {.program = parent.program, .is_stale = parent.is_stale};
    processes_[event.pid].threads.insert(event.tid);
  } else if (std::holds_alternative<Exited>(event.what)) {
    processes_[event.pid].threads.erase(event.tid);
  } else if (std::holds_alternative<Unwatched>(event.what)) {
    for (auto& [pid, process] : processes_) process.is_stale = true;
  }
}

void ProcessTracker::describe_if_needed(uint32_t pid, std::vector<Event>& missing) {
  const auto [entry, is_new] = processes_.try_emplace(pid);
  if (!is_new && !std::exchange(entry->second.is_stale, false)) return;
  missing.push_back({.pid = pid, .tid = pid, .what = Remapped{}});
  describe_process(static_cast<pid_t>(pid), missing);
  const auto is_mapping = [](const Event& event) { return std::holds_alternative<Mapped>(event.what); };
  if (!is_new && std::ranges::none_of(missing, is_mapping))
    return missing.clear();  // it has gone; what is known must do
  entry->second.program = target::read_program_name(static_cast<pid_t>(pid));
  for (const Event& event : missing) follow(event);
}

// A process is dropped at the second sweep that finds it dead, when none of its events can still be on the way.
void ProcessTracker::sweep(uint64_t time_ns, std::vector<Event>& missing) {
  next_sweep_ns_ = time_ns + 10 * second;
  for (auto entry = processes_.begin(); entry != processes_.end();) {
    auto& [pid, process] = *entry;
    const bool is_dead = kill(static_cast<pid_t>(pid), 0) != 0 && errno == ESRCH;
    const bool is_dropped = std::exchange(process.was_dead, is_dead) && is_dead;
    if (is_dropped) {
      for (const uint32_t tid : process.threads) missing.push_back({time_ns, pid, tid, Exited{}});
    }
    entry = is_dropped ? processes_.erase(entry) : std::next(entry);
  }
}

}  // namespace unspool::sources
