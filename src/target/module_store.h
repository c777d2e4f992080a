#pragma once

#include <sys/types.h>

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <unordered_map>

#include "binary/binary.h"
#include "target/mapped_file.h"
#include "target/procfs.h"

namespace unspool::target {

// One version of one file, shared by all the processes that map it.
struct Module {
  uint32_t index = 0;  // in its store
  std::string path;
  std::string build_id;
  std::shared_ptr<binary::Binary> binary;  // null if the file could not be had
  uint64_t key_base = 0;                   // plus a file offset, this names a place in code across all processes
  bool is_unsupported = false;             // a 32-bit file, which may be all that tells such a process
  int64_t clock_offset_ns = 0;             // for a jitdump: how far its writer's monotonic clock is ahead of the host's

  bool is_jitdump() const;
};

// Owns modules, and gives each its index and its keys.
class ModuleList {
 public:
  // `build_id` serves if there is no binary.
  Module* add(const std::string& path, const std::string& build_id, std::unique_ptr<binary::Binary> binary);

  const std::deque<Module>& all() const { return modules_; }

 private:
  std::deque<Module> modules_;
  uint64_t next_key_base_ = 1 << 20;
};

// Finds the files that processes have mapped, and holds on to them, so that deleting or replacing one later does no
// harm. A file is used only if it is the one that was mapped: by its build id, or else by its inode and times.
class ModuleStore {
 public:
  // Null for anonymous memory. Call it as soon as possible after the mapping is made.
  Module* find(pid_t pid, const MappingInfo& mapping);

  const std::deque<Module>& modules() const { return modules_.all(); }

 private:
  // A short-lived process may be gone before we hear of it. Its files are then found through the root of another that
  // shared its mounts.
  struct Root {
    ino_t mount_namespace;
    Descriptor folder;
  };

  // While a file is open, its inode number cannot pass to another.
  struct HeldFile {
    Descriptor file;
    struct stat status = {};
    Module* module = nullptr;
  };

  Module* find_held(const std::string& identity) const;
  void remember_root(pid_t pid);
  Module* open(pid_t pid, const MappingInfo& mapping);
  Module* adopt(Descriptor file, FoundThrough route, pid_t pid, const MappingInfo& mapping);
  Module* add(const std::string& identity, const MappingInfo& mapping, std::unique_ptr<binary::Binary> binary);
  Module* known(const std::string& identity) const;

  ModuleList modules_;
  std::unordered_map<std::string, Module*> by_identity_;
  std::unordered_map<std::string, HeldFile> held_;  // by what events report of them
  std::deque<Root> roots_;                          // the latest first
  pid_t last_pid_ = 0;
};

}  // namespace unspool::target
