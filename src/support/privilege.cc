#include "support/privilege.h"

#include <fmt/core.h>
#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdint>

namespace unspool {
namespace {

uint64_t effective_capabilities() {
  __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets = {};
  if (syscall(SYS_capget, &header, sets.data()) != 0) return 0;
  return uint64_t{sets[1].effective} << 32 | sets[0].effective;
}

bool is_in_user_namespace() {
  constexpr ino_t initial_namespace = 0xEFFFFFFD;  // the kernel's PROC_USER_INIT_INO
  struct stat status = {};
  return stat("/proc/self/ns/user", &status) == 0 && status.st_ino != initial_namespace;
}

}  // namespace

bool has_capability(int capability) {
  return (effective_capabilities() >> capability & 1) != 0 && !is_in_user_namespace();
}

std::string privilege_to_get(std::string_view capabilities) {
  if (is_in_user_namespace()) return fmt::format("{} outside this user namespace", capabilities);
  return fmt::format("{}{}", geteuid() == 0 ? "" : "root or ", capabilities);
}

bool has_any_capability() { return effective_capabilities() != 0; }

}  // namespace unspool
