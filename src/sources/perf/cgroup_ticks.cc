#include "sources/perf/cgroup_ticks.h"

#include <sys/ioctl.h>

#include <algorithm>
#include <utility>

#include "support/clock.h"

namespace unspool::sources {

CgroupTicks::CgroupTicks(std::unique_ptr<CommandCgroup> cgroup, pid_t command)
    : cgroup_(std::move(cgroup)),
      is_moved_(std::async(std::launch::async | std::launch::deferred, &CommandCgroup::take, cgroup_.get(), command)) {}

bool CgroupTicks::open(perf_event_attr ticks, int cpu, const std::function<bool(const Descriptor&)>& connect) {
  ticks.inherit = ticks.enable_on_exec = 0;
  Descriptor event = open_perf_event(ticks, cgroup_->descriptor(), cpu, PERF_FLAG_PID_CGROUP);
  if (!event || !connect(event)) return false;
  closed_ns_ += read_counts(events_[cpu]).running_ns;
  events_[cpu] = std::move(event);
  return ioctl(events_[cpu].get(), PERF_EVENT_IOC_ENABLE, 0) == 0;
}

uint64_t CgroupTicks::running_ns() const {
  uint64_t total = closed_ns_;
  for (const auto& [cpu, event] : events_) total += read_counts(event).running_ns;
  return total;
}

// While all are inside, the cgroup's time grows at least as fast as theirs. It is read before and after theirs, so that
// a delay between the readings cannot look like a lead.
bool CgroupTicks::is_escaped(const std::function<uint64_t()>& read_all_ns) {
  constexpr auto tolerance_ns = static_cast<int64_t>(5 * millisecond);
  const auto before_ns = static_cast<int64_t>(running_ns());
  const auto all_ns = static_cast<int64_t>(read_all_ns() / 100 * 98);
  const auto after_ns = static_cast<int64_t>(running_ns());
  least_lead_ns_ = std::min(least_lead_ns_, all_ns - before_ns);
  return all_ns - after_ns - least_lead_ns_ > tolerance_ns;
}

void CgroupTicks::stop() {
  closed_ns_ = running_ns();
  events_.clear();
}

}  // namespace unspool::sources
