#pragma once

#include <array>
#include <string>
#include <string_view>

namespace unspool::store {

// What a cgroup's path says of its processes. Each is empty if the path does not have it.
struct CgroupLabels {
  static constexpr std::array<std::string_view, 3> keys = {"container", "pod", "unit"};

  std::string container;  // its whole id, or the name of an LXC container or of a machine of systemd's
  std::string pod;        // Kubernetes' UID, with dashes
  std::string unit;       // systemd's innermost service or scope

  explicit CgroupLabels(std::string_view path);

  // Null for another key.
  const std::string* find(std::string_view key) const;
};

// Whether `path` is `top`, or lies below it.
bool is_within_cgroup(std::string_view path, std::string_view top);

}  // namespace unspool::store
