#include "sources/live/descendants.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "support/clock.h"
#include "target/procfs.h"

namespace unspool::sources {
namespace {

bool runs_a_shell(pid_t pid) {
  const std::string program = target::read_program_path(pid);
  bool is_shell = false;
  std::error_code ignored;
  while (const char* shell = getusershell()) is_shell |= std::filesystem::equivalent(program, shell, ignored);
  endusershell();
  return is_shell;
}

}  // namespace

bool Descendants::add(std::span<const Event> events) {
  bool has_new = false;
  for (const Event& event : events) {
    const auto* renamed = std::get_if<Renamed>(&event.what);
    const bool is_start = std::holds_alternative<Forked>(event.what) || (renamed != nullptr && renamed->by_exec);
    if (!is_start || event.pid != event.tid) continue;
    has_new = true;
    seen_unix_ns_[static_cast<pid_t>(event.pid)] = now_ns(CLOCK_REALTIME);
  }
  if (seen_unix_ns_.size() > prune_at_) {
    std::erase_if(seen_unix_ns_, [](const auto& entry) { return getpgid(entry.first) < 0; });
    prune_at_ += seen_unix_ns_.size();
  }
  return has_new;
}

std::vector<pid_t> Descendants::survivors() {
  std::vector<pid_t> pids;
  std::erase_if(seen_unix_ns_, [&](const auto& entry) {
    const auto [pid, seen_ns] = entry;
    const bool runs = !std::ranges::all_of(target::list_threads(pid), target::has_ended) &&
                      target::read_process_facts(pid).value_or(target::ProcessFacts()).start_unix_ns <= seen_ns;
    if (runs) pids.push_back(pid);
    return !runs;
  });
  return pids;
}

bool is_daemon_of(pid_t pid, const std::string& name) {
  return target::read_thread_name(pid, pid) == name && target::is_fork_without_exec(pid) && !runs_a_shell(pid);
}

}  // namespace unspool::sources
