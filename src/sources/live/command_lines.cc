#include "sources/live/command_lines.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "target/procfs.h"

namespace unspool::sources {

// What /proc says may be of a later program than the event's. That is checked after the reading.
void CommandLines::add_to(std::vector<Event>& events) {
  std::vector<Event> found;
  const auto read = [&](const Event& event, auto is_same_program) {
    std::string text = target::read_command_line(static_cast<pid_t>(event.pid));
    if (!text.empty() && is_same_program())
      found.push_back({event.time_ns, event.pid, event.tid, CommandLine{std::move(text)}});
  };

  // Events of different rings are not in order of time yet.
  std::unordered_map<uint32_t, const Event*> starts;  // by process: its last fork or exec, or its first description
  for (const Event& event : events) {
    const auto* renamed = std::get_if<Renamed>(&event.what);
    const bool is_fork = std::holds_alternative<Forked>(event.what) && event.pid == event.tid;
    const bool is_attached = renamed != nullptr && event.time_ns == 0 && event.pid == event.tid;
    if (!is_fork && !is_attached && (renamed == nullptr || !renamed->by_exec)) continue;
    const Event*& last = starts.try_emplace(event.pid, &event).first->second;
    if (last->time_ns <= event.time_ns) last = &event;
  }
  for (const auto& start : starts) {
    const auto pid = static_cast<pid_t>(start.first);
    const auto* exec = std::get_if<Renamed>(&start.second->what);
    processes_[start.first] = exec != nullptr ? State::unread : State::forked;
    if (exec != nullptr) read(*start.second, [&] { return target::read_thread_name(pid, pid) == exec->name; });
  }

  for (const Event& event : events) {
    if (!std::holds_alternative<Sampled>(event.what)) continue;
    const auto start = starts.find(event.pid);
    if (start != starts.end() && event.time_ns < start->second->time_ns) continue;
    const State state = std::exchange(processes_[event.pid], State::read);
    if (state != State::read)
      read(event,
           [&] { return state != State::forked || target::is_fork_without_exec(static_cast<pid_t>(event.pid)); });
  }
  for (const Event& event : events) {
    if (std::holds_alternative<Exited>(event.what) && event.pid == event.tid) processes_.erase(event.pid);
  }
  std::ranges::move(found, std::back_inserter(events));
}

}  // namespace unspool::sources
