#include "support/clock.h"

#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>
#include <sstream>

#include "support/file.h"

namespace unspool {
namespace {

// The file describes the namespace of the process's future children. Its first line is "monotonic SECONDS NANOSECONDS".
std::optional<int64_t> offset_for_children(const std::string& folder) {
  std::istringstream text(read_file(folder + "/timens_offsets").value_or(""));
  std::string clock;
  int64_t seconds = 0;
  int64_t nanoseconds = 0;
  if (!(text >> clock >> seconds >> nanoseconds)) return std::nullopt;
  return static_cast<int64_t>(seconds * second + nanoseconds);
}

}  // namespace

std::optional<int64_t> monotonic_offset_ns(pid_t pid) { return offset_for_children(fmt::format("/proc/{}", pid)); }

// On older kernels, a process that has made a namespace stays outside it after an exec, in that of its parent.
int64_t own_monotonic_offset_ns() {
  static const int64_t offset = [] {
    std::error_code error;
    const bool is_inside = std::filesystem::equivalent("/proc/self/ns/time", "/proc/self/ns/time_for_children", error);
    return (is_inside || error ? offset_for_children("/proc/self") : monotonic_offset_ns(getppid())).value_or(0);
  }();
  return offset;
}

}  // namespace unspool
