#include "store/fleet/cgroup_labels.h"

#include <re2/re2.h>

#include <algorithm>

#include "support/text.h"

namespace unspool::store {

// The innermost part that fits counts, as for a pod in a node that is itself a container.
CgroupLabels::CgroupLabels(std::string_view path) {
  // With systemd's driver "docker-ID.scope" or "cri-containerd-ID.scope", with cgroupfs the id alone, and with a mix of
  // the two "SLICE:cri-containerd:ID". conmon's scope has the id too, but runs outside the container.
  static const RE2 by_id(R"((?:.*[-:])?([0-9a-f]{64}|[0-9a-f]{32}-\d+)(?:\.scope)?)", RE2::Latin1);
  static const RE2 by_name(R"(lxc\.payload\.(.+)|systemd-nspawn@(.+)\.service)", RE2::Latin1);
  static const RE2 by_uid(R"((?:kube.*-)?pod([0-9a-f]{8}(?:[-_]?[0-9a-f]{4}){3}[-_]?[0-9a-f]{12})(?:\.slice.*)?)",
                          RE2::Latin1);
  while (!path.empty()) {
    const std::string part(take_until(path, '/'));
    if (part.ends_with(".service") || part.ends_with(".scope")) unit = part;
    if (RE2::FullMatch(part, by_uid, &pod)) std::ranges::replace(pod, '_', '-');
    if (part.find("-conmon-") == std::string::npos) RE2::FullMatch(part, by_id, &container);
    if (std::string lxc, machine; RE2::FullMatch(part, by_name, &lxc, &machine)) container = lxc + machine;
  }
}

const std::string* CgroupLabels::find(std::string_view key) const {
  const std::array values = {&container, &pod, &unit};
  const auto* found = std::ranges::find(keys, key);
  return found == keys.end() ? nullptr : values[found - keys.begin()];
}

bool is_within_cgroup(std::string_view path, std::string_view top) {
  while (top.ends_with('/')) top.remove_suffix(1);
  return !path.empty() && path.starts_with(top) && (path.size() == top.size() || path[top.size()] == '/');
}

}  // namespace unspool::store
