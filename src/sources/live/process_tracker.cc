#include "sources/live/process_tracker.h"

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <unordered_set>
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

// Events at time 0 describe a process in full. One that turns up with any other event but its start has a past.
ProcessTracker::Process& ProcessTracker::add_thread(const Event& event) {
  const auto [entry, is_new] = processes_.try_emplace(event.pid);
  if (is_new) entry->second.is_stale = event.time_ns != 0;
  entry->second.threads[event.tid] = false;
  return entry->second;
}

void ProcessTracker::follow(const Event& event) {
  if (std::holds_alternative<Sampled>(event.what) || std::holds_alternative<Remapped>(event.what)) {
    add_thread(event);
  } else if (const auto* mapped = std::get_if<Mapped>(&event.what)) {
    std::string& program = add_thread(event).program;  // which is mapped before its loader, and below it
    if (program.empty() && mapped->mapping.executable) program = base_name(mapped->mapping.path);
  } else if (const auto* renamed = std::get_if<Renamed>(&event.what)) {
    Process& process = add_thread(event);
    if (renamed->by_exec) process = {.threads = std::move(process.threads)};
  } else if (const auto* forked = std::get_if<Forked>(&event.what)) {
    const Process& parent = processes_[forked->parent_pid];
    if (event.pid != forked->parent_pid)
      processes_[event.pid] = {.program = parent.program, .is_stale = parent.is_stale};
    add_thread(event);
  } else if (std::holds_alternative<Exited>(event.what)) {
    // The collector forgets a process with its last known thread, but the signal engine knows only those it sampled.
    Process& process = add_thread(event);
    process.threads.erase(event.tid);
    process.is_stale |= process.threads.empty();
  } else if (std::holds_alternative<CoverageGap>(event.what)) {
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

// A thread is ended at the second sweep that finds it dead, when none of its events can still be on the way.
void ProcessTracker::sweep(uint64_t time_ns, std::vector<Event>& missing) {
  next_sweep_ns_ = time_ns + 10 * second;
  for (auto& [pid, process] : processes_) {
    for (auto thread = process.threads.begin(); thread != process.threads.end();) {
      auto& [tid, was_dead] = *thread;
      const bool is_dead = kill(static_cast<pid_t>(tid), 0) != 0 && errno == ESRCH;
      const bool has_ended = std::exchange(was_dead, is_dead) && is_dead;
      if (has_ended) missing.push_back({time_ns, pid, tid, Exited{}});
      thread = has_ended ? process.threads.erase(thread) : std::next(thread);
    }
  }
  std::erase_if(processes_, [](const auto& entry) { return entry.second.threads.empty(); });
}

}  // namespace unspool::sources
