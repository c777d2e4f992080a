#pragma once

#include <sys/types.h>

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "binary/file_finder.h"
#include "support/clock.h"
#include "target/module.h"
#include "target/procfs.h"

namespace unspool::target {

// The modules of this machine's processes. It keeps their files open, so that deleting or replacing one later does no
// harm. Not for concurrent use.
class ModuleStore {
 public:
  // Null for anonymous memory and for generated code. Call it as soon as possible after the mapping is made.
  std::shared_ptr<Module> find(pid_t pid, const MappingInfo& mapping);

  // For an image that is in no file. It takes the path of the program that has unpacked it.
  std::shared_ptr<Module> add_unpacked(std::shared_ptr<binary::Binary> binary);

  // Closes the modules that only the store has held for a minute, counted from the call that first saw that, and the
  // roots of containers that have ended.
  void forget_unused(uint64_t time_ns = now_ns());

  // Takes the pages of all the files out of the resident set.
  void release_pages() const;

  std::vector<std::shared_ptr<const Module>> modules() const;

 private:
  struct Entry {
    std::shared_ptr<Module> module;
    uint64_t unused_since_ns = 0;
  };

  // A short-lived process may be gone before we hear of it. Its files are then found through the root of another that
  // shared its mounts.
  struct KnownRoot {
    ino_t mount_namespace;
    pid_t pid;
    binary::Root root;
  };

  // While a file is open, its inode number cannot pass to another.
  struct HeldFile {
    Descriptor file;
    struct stat status = {};
    Entry* entry = nullptr;
  };

  Entry& find_entry(pid_t pid, const MappingInfo& mapping);
  Entry* find_held(const std::string& identity) const;
  void remember_root(pid_t pid);
  binary::FoundFile find_file(pid_t pid, const MappingInfo& mapping);
  Entry* open(pid_t pid, const MappingInfo& mapping);
  Entry& add(const std::string& identity, const MappingInfo& mapping, std::shared_ptr<binary::Binary> binary);
  Entry* known(const std::string& identity) const;

  binary::FileFinder finder_;
  ModuleFactory factory_;
  std::map<uint32_t, Entry> entries_;  // by index
  std::unordered_map<std::string, Entry*> by_identity_;
  std::unordered_map<std::string, HeldFile> held_;  // by what events report of them
  std::deque<KnownRoot> roots_;                     // the latest first
  pid_t last_pid_ = 0;
};

}  // namespace unspool::target
