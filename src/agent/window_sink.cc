#include "agent/window_sink.h"

#include <sys/stat.h>

#include <filesystem>

#include "profile/labels.h"
#include "support/clock.h"
#include "support/mounts.h"
#include "support/text.h"

namespace unspool::agent {
namespace {

namespace fs = std::filesystem;

// Of version 2, and one that holds the folder if that is given.
std::string find_mount(const std::string& folder) {
  for (const Mount& mount : list_mounts()) {
    if (mount.type == "cgroup2" && (folder.empty() || folder.starts_with(mount.folder))) return mount.folder;
  }
  return "";
}

// The kernel's own threads have no program, and are named as in "kworker/3:1".
std::string program_of(const profile::Thread& thread) {
  if (!thread.executable.empty()) return std::string(base_name(thread.executable));
  return thread.name.empty() ? "[unknown]" : thread.name.substr(0, thread.name.find('/', 1));
}

}  // namespace

CgroupNames::CgroupNames(const std::string& folder) {
  std::error_code ignored;
  folder_ = folder.empty() ? "" : fs::canonical(folder, ignored).string();
  mount_ = find_mount(folder_);
  if (folder_.empty()) folder_ = mount_;
  folder_name_ = folder_.size() > mount_.size() ? folder_.substr(mount_.size()) : "/";
}

const std::string& CgroupNames::find(uint64_t id) {
  if (!names_.contains(id) && !mount_.empty() && now_ns() - scanned_at_ns_ > 100 * millisecond) {
    scan();
    names_.try_emplace(id, folder_name_);
  }
  const auto found = names_.find(id);
  return found != names_.end() ? found->second : folder_name_;
}

// A cgroup's id is the inode of its folder.
void CgroupNames::scan() {
  std::error_code error;
  fs::recursive_directory_iterator entry(folder_, fs::directory_options::skip_permission_denied, error);
  for (; !error && entry != fs::end(entry); entry.increment(error)) {
    struct stat status = {};
    if (std::error_code ignored; entry->is_directory(ignored) && stat(entry->path().c_str(), &status) == 0) {
      names_[status.st_ino] = entry->path().string().substr(mount_.size());
    }
  }
  scanned_at_ns_ = now_ns();
}

void WindowSink::flush(profile::Profile& profile) {
  const profile::LabelReader cgroup(profile, profile::cgroup_label);
  for (const profile::Sample& sample : profile.samples) {
    windows_.add(program_of(profile.threads[sample.thread]), cgroups_.find(cgroup.of(sample).value_or(0)), sample);
  }
  profile.samples.clear();
  profile.labels.clear();
}

}  // namespace unspool::agent
