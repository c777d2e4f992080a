#include "sources/perf/perf_refusal.h"

#include <linux/capability.h>

#include <cstdlib>

#include "support/file.h"
#include "support/kernel_version.h"
#include "support/mounts.h"
#include "support/privilege.h"
#include "support/text.h"

namespace unspool::sources {
namespace {

long kernel_setting(const std::string& name) {
  return std::strtol(read_file("/proc/sys/kernel/" + name).value_or("0").c_str(), nullptr, 10);
}

bool may_monitor() { return has_capability(CAP_PERFMON) || has_capability(CAP_SYS_ADMIN); }

bool lists_perf_event(std::string_view names) {
  return fmt::format(",{},", names).find(",perf_event,") != std::string::npos;
}

// Perf events follow only the hierarchy that has their controller: that of version 2, unless one of version 1 took it.
std::string advise_on_cgroup_hierarchy() {
  bool is_on_version_1 = false;
  const std::string memberships = read_file("/proc/self/cgroup").value_or("");
  for (std::string_view rest = memberships; !rest.empty();) {
    std::string_view line = take_until(rest, '\n');
    take_until(line, ':');
    is_on_version_1 |= lists_perf_event(take_until(line, ':'));
  }
  const char* hierarchy = is_on_version_1 ? "the cgroup v1 hierarchy of perf_event" : "the cgroup v2 hierarchy";
  for (const Mount& mount : list_mounts()) {
    if (is_on_version_1 ? mount.type == "cgroup" && lists_perf_event(mount.options) : mount.type == "cgroup2")
      return fmt::format("give a folder under {}, {}", mount.folder, hierarchy);
  }
  return fmt::format("mount {}, and give a folder of it", hierarchy);
}

}  // namespace

Failure explain_perf_refusal(int error, pid_t pid) {
  const std::string reason = error_text(error);
  const bool forbidden = error == EACCES || error == EPERM;
  if (error == ESRCH) return Failure("there is no process {}", pid);
  if (error == EMFILE)
    return Failure("too many threads and CPUs for the hard limit on open files; raise it with 'ulimit -Hn'");
  // The levels above 2 come from a patch of Debian's and Ubuntu's, which does not heed CAP_PERFMON.
  if (const long level = kernel_setting("perf_event_paranoid");
      forbidden && level > 2 && !has_capability(CAP_SYS_ADMIN)) {
    return Failure(
        "the kernel refuses perf_event_open ({}) because kernel.perf_event_paranoid is {}; that takes {}, while 2 "
        "lets users profile their own processes",
        reason, level, privilege_to_get("CAP_SYS_ADMIN"));
  }
  if (forbidden && pid != 0 && !may_monitor()) {
    return Failure("not allowed to profile process {} ({}); another user's, or one that is not dumpable, needs {}", pid,
                   reason, privilege_to_get("CAP_PERFMON"));
  }
  if (forbidden || error == ENOSYS) {
    return Failure(
        "the kernel refuses perf_event_open ({}), most likely through a seccomp filter or a security module; {}",
        reason, may_monitor() ? "allow the call there" : "in a container, add CAP_PERFMON or allow the call");
  }
  return Failure("perf_event_open failed ({}){}", reason,
                 is_kernel_older_than(5, 10) ? "; the perf engine needs Linux 5.10 or later" : "");
}

Failure explain_cpu_wide_refusal(int error, const std::string& cgroup) {
  if ((error == EACCES || error == EPERM) && !may_monitor()) {
    return Failure("profiling {} needs {} ({})", cgroup.empty() ? "the whole machine" : "a cgroup",
                   privilege_to_get("CAP_PERFMON"), error_text(error));
  }
  if (!cgroup.empty() && (error == EBADF || error == ENOENT))
    return Failure("{} is no cgroup that perf events can follow; {}", cgroup, advise_on_cgroup_hierarchy());
  return explain_perf_refusal(error, 0);
}

uint32_t highest_sample_rate() {
  const long limit = kernel_setting("perf_event_max_sample_rate");
  return limit > 0 ? static_cast<uint32_t>(limit) : UINT32_MAX;
}

void check_sample_rate(uint32_t frequency_hz) {
  if (const uint32_t limit = highest_sample_rate(); frequency_hz > limit) {
    throw Failure("{} Hz is above kernel.perf_event_max_sample_rate, which is {}; lower -F", frequency_hz, limit);
  }
}

}  // namespace unspool::sources
