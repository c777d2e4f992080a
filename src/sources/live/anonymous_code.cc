#include "sources/live/anonymous_code.h"

#include <algorithm>
#include <utility>

#include "target/moved_code.h"

namespace unspool::sources {

std::vector<Event> AnonymousCode::follow(const Event& event) {
  constexpr size_t most_unknown = 64;
  const auto* renamed = std::get_if<Renamed>(&event.what);
  const bool is_of_leader = event.pid == event.tid;
  if ((renamed != nullptr && renamed->by_exec) || std::holds_alternative<Remapped>(event.what) ||
      (is_of_leader && (std::holds_alternative<Exited>(event.what) || std::holds_alternative<Forked>(event.what)))) {
    processes_.erase(event.pid);
  } else if (const auto* mapped = std::get_if<Mapped>(&event.what)) {
    const bool is_anonymous = mapped->mapping.executable && !mapped->module && mapped->mapping.start >> 63 == 0;
    if (is_anonymous && processes_[event.pid].unknown.size() < most_unknown)
      processes_[event.pid].unknown.push_back({mapped->mapping});
  } else if (std::holds_alternative<Sampled>(event.what)) {
    const auto process = processes_.find(event.pid);
    if (process != processes_.end() && process->second.readings_left > 0) return examine(event, process->second);
  }
  return {};
}

std::vector<Event> AnonymousCode::examine(const Event& event, Process& process) {
  const auto& sample = std::get<Sampled>(event.what);
  const uint64_t pc = sample.listed.frames.empty() ? sample.user.pc : sample.listed.frames[0].address;
  const auto is_running = [&](const Unknown& one) { return pc >= one.memory.start && pc < one.memory.end; };
  if (std::ranges::none_of(process.unknown, [&](const Unknown& one) { return one.may_be_moved || is_running(one); }))
    return {};
  --process.readings_left;
  const auto pid = static_cast<pid_t>(event.pid);
  const std::vector<target::MappingInfo> all = target::read_mappings(pid);
  std::vector<Event> found;
  std::vector<Unknown> still_unknown;
  for (const Unknown& one : process.unknown) {
    std::optional<target::Mapping> code =
        one.may_be_moved ? target::find_moved_code(pid, one.memory, all, modules_) : std::nullopt;
    if (!code && is_running(one)) code = target::find_unpacked_code(pid, one.memory, all, modules_);
    if (!code && !is_running(one)) still_unknown.push_back({one.memory, false});
    if (!code) continue;
    found.push_back({event.time_ns, event.pid, event.tid,
                     Mapped{{code->start, code->end, code->offset, true, code->module->path}, code->module}});
  }
  process.unknown = std::move(still_unknown);
  return found;
}

}  // namespace unspool::sources
