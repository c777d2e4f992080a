#pragma once

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "harness/files.h"
#include "harness/folded.h"

namespace unspool::test {

// An empty cgroup below the one that we are in, or below another of these. Making one needs root.
class OwnCgroup {
 public:
  OwnCgroup() {
    for (const std::string& line : split(contents_of("/proc/mounts"), '\n')) {
      const std::vector<std::string> fields = split(line, ' ');
      if (fields.size() > 2 && fields[2] == "cgroup2") mount_ = fields[1];
    }
    for (const std::string& line : split(contents_of("/proc/self/cgroup"), '\n')) {
      if (line.starts_with("0::") && line != "0::/") name_ = line.substr(3);
    }
    static int count = 0;
    name_ += "/unspool-test-" + std::to_string(getpid()) + "-" + std::to_string(++count);
    std::filesystem::create_directory(path());
  }
  OwnCgroup(const OwnCgroup& parent, const std::string& name)
      : mount_(parent.mount_), name_(parent.name_ + "/" + name) {
    std::filesystem::create_directory(path());
  }
  OwnCgroup(const OwnCgroup&) = delete;
  OwnCgroup& operator=(const OwnCgroup&) = delete;
  ~OwnCgroup() {
    for (int attempt = 0; attempt < 100 && rmdir(path().c_str()) != 0; ++attempt) usleep(10'000);
  }

  std::string path() const { return mount_ + name_; }
  const std::string& name() const { return name_; }  // as /proc/PID/cgroup has it
  void take(pid_t pid) const { std::ofstream(path() + "/cgroup.procs") << pid; }

  // The command, to be run in this cgroup from its start.
  std::vector<std::string> enclose(std::vector<std::string> command) const {
    command.insert(command.begin(), {"sh", "-c", R"(echo $$ >"$0/cgroup.procs" && exec "$@")", path()});
    return command;
  }

 private:
  std::string mount_;
  std::string name_;
};

}  // namespace unspool::test
