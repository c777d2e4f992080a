#include "capture/perf/perf_refusal.h"

#include <unistd.h>

#include <cstdlib>
#include <string>

#include "support/file.h"

namespace unspool::capture {
namespace {

long kernel_setting(const std::string& name) {
  return std::strtol(read_file("/proc/sys/kernel/" + name).value_or("0").c_str(), nullptr, 10);
}

}  // namespace

Failure explain_perf_refusal(int error, pid_t pid) {
  const std::string reason = error_text(error);
  const bool forbidden = error == EACCES || error == EPERM;
  if (error == ESRCH) return Failure("there is no process {}", pid);
  if (error == EMFILE)
    return Failure("too many threads and CPUs for the limit on open files; raise it with 'ulimit -n'");
  if (forbidden && pid != 0) {
    return Failure("not allowed to profile process {} ({}); run as its owner, or as root", pid, reason);
  }
  if (const long level = kernel_setting("perf_event_paranoid"); forbidden && level > 2 && geteuid() != 0) {
    return Failure(
        "the kernel refuses perf_event_open ({}) because kernel.perf_event_paranoid is {}; run as root or with "
        "CAP_PERFMON, or set it to 2",
        reason, level);
  }
  if (forbidden || error == ENOSYS) {
    return Failure(
        "the kernel refuses perf_event_open ({}), most likely through a seccomp filter; in a container, add "
        "CAP_PERFMON or allow the call",
        reason);
  }
  return Failure("perf_event_open failed ({}); the perf engine needs Linux 5.10 or later with perf events", reason);
}

Failure explain_cpu_wide_refusal(int error, const std::string& cgroup) {
  if (error == EACCES || error == EPERM) {
    return Failure("profiling {} needs root or CAP_PERFMON ({})", cgroup.empty() ? "the whole machine" : "a cgroup",
                   error_text(error));
  }
  if (!cgroup.empty() && (error == EBADF || error == ENOENT)) {
    return Failure("{} is no cgroup that perf events can follow; give a folder under the cgroup2 mount in /proc/mounts",
                   cgroup);
  }
  return explain_perf_refusal(error, 0);
}

void check_sample_rate(uint32_t frequency_hz) {
  const long limit = kernel_setting("perf_event_max_sample_rate");
  if (limit > 0 && frequency_hz > limit) {
    throw Failure("{} Hz is above kernel.perf_event_max_sample_rate, which is {}; lower -F", frequency_hz, limit);
  }
}

}  // namespace unspool::capture
