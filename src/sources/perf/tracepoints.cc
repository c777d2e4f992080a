#include "sources/perf/tracepoints.h"

#include <linux/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "support/failure.h"
#include "support/mounts.h"
#include "support/privilege.h"
#include "support/text.h"

namespace unspool::sources {
namespace {

Descriptor mount_tracefs() {
  const Descriptor context(static_cast<int>(syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC)));
  if (!context || syscall(SYS_fsconfig, context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) != 0) return {};
  return Descriptor(static_cast<int>(syscall(SYS_fsmount, context.get(), FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY)));
}

}  // namespace

Tracepoints::Tracepoints() {
  const std::vector<Mount> mounts = list_mounts();
  if (const auto found = std::ranges::find(mounts, "tracefs", &Mount::type); found != mounts.end()) {
    folder_ = found->folder;
  } else {
    mount_ = mount_tracefs();
    if (!mount_ && errno == ENODEV) throw Failure("this kernel is built without tracepoints");
    if (!mount_)
      throw Failure("tracepoints are listed in tracefs, and mounting that needs {}", privilege_to_get("CAP_SYS_ADMIN"));
    folder_ = path_in_proc(mount_);
  }
  const std::optional<std::string> list = read_file(folder_ + "/available_events");
  if (!list) throw Failure("cannot read the tracepoints in {} ({}); that usually needs root", folder_, error_text());
  for (std::string_view rest = *list; !rest.empty();) names_.emplace_back(take_until(rest, '\n'));
  std::ranges::sort(names_);
}

uint64_t Tracepoints::id_of(std::string name) const {
  std::ranges::replace(name, ':', '/');
  const std::optional<std::string> text = read_file(fmt::format("{}/events/{}/id", folder_, name));
  if (!text) throw Failure("cannot read events/{}/id of tracefs: {}", name, error_text());
  std::string_view digits = *text;
  return take_number(digits);
}

}  // namespace unspool::sources
