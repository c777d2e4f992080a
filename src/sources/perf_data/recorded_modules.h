#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "binary/file_finder.h"
#include "sources/perf_data/file.h"
#include "target/kernel_identity.h"
#include "target/module.h"

namespace unspool::sources::perf_data {

// The modules of the processes in a perf.data.
class RecordedModules {
 public:
  RecordedModules(File& file, std::string sysroot, std::vector<std::string> debug_folders)
      : file_(file), sysroot_(sysroot), finder_(std::move(debug_folders), {}, std::move(sysroot)) {}

  // Null for anonymous memory and for generated code.
  std::shared_ptr<target::Module> find(const target::MappingInfo& mapping);

  // Empty if the recording gives none, or several.
  std::string build_id_of(const std::string& path) const;

  // Sentences on those of the modules in `used`, each a path and a build id, that were not found, or not for certain.
  std::vector<std::string> notes(std::set<std::pair<std::string, std::string>> used) const;

 private:
  struct Entry {
    std::shared_ptr<target::Module> module;
    binary::Match match = binary::Match::missing;
    uint64_t inode = 0;  // of the first mapping
    bool was_replaced = false;
  };

  binary::FoundFile find_file(const target::MappingInfo& mapping, const std::string& build_id);
  bool is_from_another_system() const;

  File& file_;
  std::string sysroot_;
  binary::FileFinder finder_;
  const target::KernelIdentity running_kernel_ = target::running_kernel();
  target::ModuleFactory factory_;
  std::map<std::tuple<std::string, std::string, uint64_t>, Entry> entries_;  // by path, build id and inode
};

}  // namespace unspool::sources::perf_data
