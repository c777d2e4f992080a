#include "sources/perf/command_cgroup.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <random>

#include "support/clock.h"
#include "support/mounts.h"
#include "target/procfs.h"

namespace unspool::sources {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view name_prefix = "unspool-command-";

bool move_to(const std::string& folder, pid_t pid) {
  const Descriptor list(open((folder + "/cgroup.procs").c_str(), O_WRONLY | O_CLOEXEC));
  return list && write_all(list.get(), std::to_string(pid));
}

// Empty if it is not mounted. A container may have only its own part of the hierarchy mounted.
std::string find_own_cgroup() {
  const std::string name = target::read_cgroup_path(getpid(), getpid());
  for (const Mount& mount : list_mounts()) {
    if (mount.type != "cgroup2") continue;
    for (const std::string& folder : {mount.folder + name, mount.folder}) {
      if (target::is_own_cgroup(folder)) return folder;
    }
  }
  return "";
}

}  // namespace

// Runtimes such as Java's, Go's and .NET's size their threads and heaps by the files of their own cgroup, and the child
// would have none. A child that had controllers would get a share of the machine of its own.
bool would_child_cgroup_differ(const std::string& folder) {
  constexpr std::pair<const char*, std::string_view> neutral[] = {
      {"cgroup.subtree_control", ""}, {"cgroup.type", "domain"}, {"cpu.max", "max"},
      {"cpu.weight", "100"},          {"cpuset.cpus", ""},       {"cpuset.mems", ""},
      {"memory.max", "max"},          {"memory.high", "max"},    {"memory.swap.max", "max"},
  };
  return std::ranges::any_of(neutral, [&](const auto& setting) {
    const std::optional<std::string> text = read_file(fmt::format("{}/{}", folder, setting.first));
    return text && text->substr(0, text->find_first_of(" \n")) != setting.second;
  });
}

std::unique_ptr<CommandCgroup> CommandCgroup::create() {
  const std::string own = find_own_cgroup();
  if (own.empty()) return nullptr;
  std::error_code error;
  for (fs::directory_iterator entry(own, error), end; !error && entry != end; entry.increment(error)) {
    if (entry->path().filename().string().starts_with(name_prefix)) lock(entry->path());  // and so remove it
  }
  if (would_child_cgroup_differ(own)) return nullptr;
  // Until it is locked, another recorder may take it for a dead one's.
  for (int attempt = 0; attempt < 3; ++attempt) {
    const std::string path = fmt::format("{}/{}{:08x}", own, name_prefix, std::random_device()());
    if (mkdir(path.c_str(), 0755) != 0) break;
    if (std::unique_ptr<CommandCgroup> cgroup = lock(path)) return cgroup;
  }
  return nullptr;
}

std::unique_ptr<CommandCgroup> CommandCgroup::lock(const std::string& path) {
  Descriptor folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder || flock(folder.get(), LOCK_EX | LOCK_NB) != 0 || access(path.c_str(), W_OK) != 0) return nullptr;
  return std::unique_ptr<CommandCgroup>(new CommandCgroup(path, std::move(folder)));
}

bool CommandCgroup::take(pid_t pid) const { return move_to(path_, pid); }

// Processes may fork meanwhile, and one that is exiting cannot be moved. Cgroups that the command has made below this
// one are its own: they stay, and so must this, until a later recorder finds it empty.
CommandCgroup::~CommandCgroup() {
  constexpr int most_rounds = 1000;
  const std::string parent = fs::path(path_).parent_path();
  for (int round = 0; round < most_rounds && rmdir(path_.c_str()) != 0 && errno == EBUSY; ++round) {
    for (const pid_t pid : target::list_cgroup_members(path_)) move_to(parent, pid);
    struct stat status = {};
    const bool has_children = fstat(folder_.get(), &status) == 0 && status.st_nlink > 2;
    if (has_children) break;
    if (round > 0) usleep(1000);
  }
}

CgroupTicks::CgroupTicks(std::unique_ptr<CommandCgroup> cgroup, pid_t command)
    : cgroup_(std::move(cgroup)),
      is_moved_(std::async(std::launch::async | std::launch::deferred, &CommandCgroup::take, cgroup_.get(), command)) {}

bool CgroupTicks::open(perf_event_attr ticks, int cpu, const std::function<bool(const Descriptor&)>& connect) {
  ticks.inherit = ticks.enable_on_exec = 0;
  period_ns_ = ticks.sample_period;
  Descriptor event = open_perf_event(ticks, cgroup_->descriptor(), cpu, PERF_FLAG_PID_CGROUP);
  if (!event || !connect(event)) return false;
  closed_ns_ += read_counts(events_[cpu]).count;
  events_[cpu] = std::move(event);
  return ioctl(events_[cpu].get(), PERF_EVENT_IOC_ENABLE, 0) == 0;
}

// Each switch stops or starts the timer. In a virtual machine that takes microseconds, unless the scheduler's tick is
// due first.
void CgroupTicks::pace(int cpu, uint64_t switches) {
  constexpr uint64_t busy_interval_ns = 100'000;
  constexpr uint64_t slow_periods = 16;
  const Pace last = paces_[cpu];
  const uint64_t now = now_ns();
  const bool is_busy = (switches - last.switches) * busy_interval_ns > now - last.time_ns;
  paces_[cpu] = {now, switches, is_busy};
  if (is_busy == last.is_slow || !events_.contains(cpu)) return;
  const uint64_t period_ns = period_ns_ * (is_busy ? slow_periods : 1);
  has_slowed_ |= ioctl(events_[cpu].get(), PERF_EVENT_IOC_PERIOD, &period_ns) == 0;
}

uint64_t CgroupTicks::running_ns() const {
  uint64_t total = closed_ns_;
  for (const auto& [cpu, event] : events_) total += read_counts(event).count;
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
