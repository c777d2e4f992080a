#include "sources/live/tick_layouts.h"

#include <optional>

#include "support/clock.h"
#include "target/runtimes/process_runtimes.h"

namespace unspool::sources {

void TickLayouts::tell(uint32_t pid, Process& process) const {
  process.told_ns = now_ns();
  copy_at_ticks_(static_cast<pid_t>(pid), process.layout);
}

void TickLayouts::follow(const Event& event) {
  if (!copy_at_ticks_) return;
  const auto* mapped = std::get_if<Mapped>(&event.what);
  const bool maps_file = mapped != nullptr && mapped->module && mapped->mapping.executable;
  if (maps_file) {
    const target::MappingInfo& info = mapped->mapping;
    if (const std::optional<TickLayout> layout =
            target::tick_layout_of({info.start, info.end, info.offset, mapped->module}))
      return tell(event.pid, processes_[event.pid] = {*layout, event.time_ns});
  }
  const auto* forked = std::get_if<Forked>(&event.what);
  const auto known = processes_.find(forked != nullptr ? forked->parent_pid : event.pid);
  if (known == processes_.end()) return;
  Process& process = known->second;
  const auto* renamed = std::get_if<Renamed>(&event.what);
  const auto* sample = std::get_if<Sampled>(&event.what);
  if (forked != nullptr) {
    processes_.try_emplace(event.pid, Process(process));
  } else if ((renamed != nullptr && renamed->by_exec) ||
             (std::holds_alternative<Exited>(event.what) && event.tid == event.pid)) {
    if (event.time_ns > process.mapped_ns) processes_.erase(known);
  } else if (maps_file ||
             (sample != nullptr && sample->has_stack_copy() && sample->user.tick.runtime == tick_of_none)) {
    if (event.time_ns > process.told_ns) tell(event.pid, process);
  }
}

}  // namespace unspool::sources
