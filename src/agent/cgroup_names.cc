#include "agent/cgroup_names.h"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "store/fleet/cgroup_labels.h"
#include "support/clock.h"
#include "support/mounts.h"
#include "target/procfs.h"

namespace unspool::agent {
namespace {

namespace fs = std::filesystem;

// Of version 2, and one that holds the folder if that is given.
std::string find_mount(const std::string& folder) {
  for (const Mount& mount : list_mounts()) {
    if (mount.type == "cgroup2" && (folder.empty() || store::is_within_cgroup(folder, mount.folder)))
      return mount.folder;
  }
  return "";
}

// A cgroup's id is the inode of its folder. 0 if it has gone.
uint64_t id_of(const std::string& folder) {
  struct stat status = {};
  return stat(folder.c_str(), &status) == 0 ? status.st_ino : 0;
}

// One that is removed meanwhile does not keep the others from being visited.
void for_each_cgroup(const std::string& folder, const auto& visit) {
  visit(folder);
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    if (std::error_code ignored; entry->is_directory(ignored)) for_each_cgroup(entry->path(), visit);
  }
}

}  // namespace

CgroupNames::CgroupNames(const std::string& folder) {
  std::error_code ignored;
  folder_ = folder.empty() ? "" : fs::canonical(folder, ignored).string();
  mount_ = find_mount(folder_);
  if (folder_.empty()) folder_ = mount_;
  folder_name_ = name_of(folder_);
  unknown_name_ = name_of(folder_ + "/[unknown]");
}

std::string CgroupNames::name_of(const std::string& folder) const {
  return folder.size() > mount_.size() ? folder.substr(mount_.size()) : "/";
}

const std::string& CgroupNames::find(uint64_t id, uint64_t time_ns) {
  if (id == 0 || mount_.empty()) return folder_name_;
  if (!names_.contains(id) && scanned_at_ns_ <= time_ns) {
    scanned_at_ns_ = now_ns();
    for_each_cgroup(folder_, [&](const std::string& folder) { names_[id_of(folder)] = name_of(folder); });
  }
  return names_.try_emplace(id, unknown_name_).first->second;
}

std::optional<uint64_t> CgroupNames::id_of_thread(pid_t pid, pid_t tid) {
  const std::string path = mount_.empty() ? "" : target::read_cgroup_path(pid, tid);
  if (path.empty()) return 0;
  if (!namespace_root_) namespace_root_ = find_namespace_root();
  const std::string folder = fs::path(*namespace_root_ + path).lexically_normal();
  if (store::is_within_cgroup(folder, folder_)) return id_of(folder);
  return folder_ == mount_ ? std::optional(UINT64_MAX) : std::nullopt;  // the mount may show only a part of them
}

// A container may have a cgroup namespace of its own, and yet the host's mount.
std::string CgroupNames::find_namespace_root() const {
  std::string own_path = target::read_cgroup_path(getpid(), getpid());
  if (own_path == "/") own_path.clear();
  std::string root = mount_;
  if (target::is_own_cgroup(root + own_path)) return root;
  for_each_cgroup(mount_, [&](const std::string& folder) {
    if (folder.ends_with(own_path) && target::is_own_cgroup(folder))
      root = folder.substr(0, folder.size() - own_path.size());
  });
  return root;
}

}  // namespace unspool::agent
