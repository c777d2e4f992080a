#include "support/untrusted_path.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <filesystem>
#include <vector>

#include "support/privilege.h"
#include "support/text.h"

namespace unspool {
namespace {

bool is_trusted(uid_t user) {
  const char* invoker = secure_getenv("SUDO_UID");
  return user == 0 || user == geteuid() || (invoker != nullptr && std::to_string(user) == invoker);
}

// Some systems let anyone give a link of root's a second name, so such a one counts only where others cannot write.
bool may_follow(const struct stat& link, const Descriptor& folder) {
  if (geteuid() != 0 && !has_any_capability()) return true;
  struct stat home = {};
  return is_trusted(link.st_uid) &&
         (link.st_nlink == 1 ||
          (fstat(folder.get(), &home) == 0 && is_trusted(home.st_uid) && (home.st_mode & (S_IWGRP | S_IWOTH)) == 0));
}

enum class Links : uint8_t {
  none,
  by_text,
  also_by_kernel,  // /proc has links to what no text can name: a process's root, or a deleted file
};

// Takes a path one name at a time. Each step is held by a descriptor, so nothing can be exchanged once it is checked.
class Walk {
 public:
  Walk(const Descriptor& root, Links links) : links_(links) {
    folders_.push_back({Descriptor(fcntl(root.get(), F_DUPFD_CLOEXEC, 0)), ""});
  }

  // False unless all but the last name is there.
  bool go(std::string path) {
    constexpr int max_steps = 512;
    for (int step = 0; step < max_steps; ++step) {
      std::string_view rest = path;
      rest.remove_prefix(std::min(rest.find_first_not_of('/'), rest.size()));
      const bool is_last = rest.find('/') == std::string_view::npos;
      name_ = take_until(rest, '/');
      path = std::string(rest);
      if (name_ == ".." && folders_.size() > 1) folders_.pop_back();
      if (name_.empty() || name_ == "..") name_ = ".";
      if (!is_last && (name_ == "." || enter(open_name(O_NOFOLLOW | O_DIRECTORY)))) continue;

      end_ = open_name(O_NOFOLLOW);
      struct stat status = {};
      if (!end_ || fstat(end_.get(), &status) != 0) return is_last && errno == ENOENT;
      if (!S_ISLNK(status.st_mode)) return is_last || fail(ENOTDIR);
      if (links_ == Links::also_by_kernel && (is_last || name_ == "root") &&
          is_on_file_system(end_, {PROC_SUPER_MAGIC})) {
        end_ = open_name(0);
        if (is_last || !end_) return static_cast<bool>(end_);
        *this = Walk(end_, Links::by_text);
      } else if (!put_target_before(path, status, is_last)) {
        return false;
      }
    }
    return fail(ENAMETOOLONG);
  }

  Descriptor open_end() const {
    if (!end_ || is_on_file_system(end_, {PROC_SUPER_MAGIC, SYSFS_MAGIC, DEBUGFS_MAGIC, TRACEFS_MAGIC})) {
      errno = end_ ? ENODEV : ENOENT;
      return {};
    }
    return reopen_regular_file(end_, folders_.back().folder.get(), name_, O_NOFOLLOW);
  }

  Destination take_destination() { return {std::move(folders_.back().folder), folders_.back().path + "/" + name_}; }

 private:
  static bool fail(int error) {
    errno = error;
    return false;
  }

  Descriptor open_name(int flags) const {
    return Descriptor(openat(folders_.back().folder.get(), name_.c_str(), O_PATH | O_CLOEXEC | flags));
  }

  bool enter(Descriptor folder) {
    if (!folder) return false;
    folders_.push_back({std::move(folder), folders_.back().path + "/" + name_});
    return true;
  }

  bool put_target_before(std::string& rest, const struct stat& link, bool is_last) {
    if (links_ == Links::none || !may_follow(link, folders_.back().folder)) return fail(ELOOP);
    std::array<char, PATH_MAX> target;
    const ssize_t size = readlinkat(end_.get(), "", target.data(), target.size());
    if (size <= 0) return fail(ENOENT);
    if (target[0] == '/') folders_.resize(1);
    rest = std::string(target.data(), size) + (is_last ? "" : "/") + rest;
    return true;
  }

  Links links_;
  std::vector<Destination> folders_;  // from the root to the one that holds `name_`
  std::string name_;
  Descriptor end_;  // what that names, if anything
};

Descriptor open_inside(const Descriptor& root, const std::string& path, Links links) {
  Walk walk(root, links);
  return walk.go(path) ? walk.open_end() : Descriptor();
}

std::string absolute(const std::string& path) {
  std::error_code error;
  const std::string whole = std::filesystem::absolute(path, error);
  return error ? "/proc/self/cwd/" + path : whole;
}

}  // namespace

Descriptor open_untrusted_path(const std::string& path) {
  return open_inside(hold("/"), absolute(path), Links::also_by_kernel);
}

Descriptor open_untrusted_path(const Descriptor& root, const std::string& path) {
  return open_inside(root, path, Links::by_text);
}

Descriptor open_without_links(const Descriptor& root, const std::string& path) {
  return open_inside(root, path, Links::none);
}

std::optional<Destination> find_destination(const std::string& path) {
  return find_destination(hold("/"), absolute(path));
}

std::optional<Destination> find_destination(const Descriptor& root, const std::string& path) {
  Walk walk(root, Links::by_text);
  return walk.go(path) ? std::optional(walk.take_destination()) : std::nullopt;
}

}  // namespace unspool
