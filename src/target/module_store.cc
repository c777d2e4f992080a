#include "target/module_store.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <utility>

#include "support/clock.h"
#include "support/failure.h"
#include "support/text.h"
#include "support/untrusted_path.h"
#include "target/memory_image.h"

namespace unspool::target {
namespace {

std::unique_ptr<binary::Binary> parse(std::unique_ptr<FileBytes> file, const MappingInfo& mapping) {
  if (!file) return nullptr;
  try {
    auto binary = std::make_unique<binary::Binary>(std::move(file), mapping.path);
    return mapping.build_id.empty() || binary->build_id() == mapping.build_id ? std::move(binary) : nullptr;
  } catch (const Failure&) {
    return nullptr;  // JIT compilers and 32-bit programs map such files; their frames go without tables
  }
}

std::string reported_identity(const MappingInfo& mapping) {
  return fmt::format("{} {} {} {} {}", mapping.build_id, mapping.device, mapping.inode, mapping.generation,
                     mapping.path);
}

bool is_equal(const timespec& a, const timespec& b) { return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec; }

// As the process sees it: it may be in a container. The signal engine reports the loader's path, which may lead through
// a link that we do not follow. The kernel's has none.
Descriptor open_in_root(pid_t pid, const MappingInfo& mapping) {
  const Descriptor root = hold(fmt::format("/proc/{}/root", pid));
  Descriptor file = open_untrusted_path(root, mapping.path);
  if (file || errno != ELOOP) return file;
  for (const MappingInfo& own : read_mappings(pid)) {
    if (own.start <= mapping.start && mapping.start < own.end) return open_untrusted_path(root, own.path);
  }
  return {};
}

}  // namespace

bool Module::is_jitdump() const { return base_name(path).starts_with("jit-") && path.ends_with(".dump"); }

Module* ModuleList::add(const std::string& path, const std::string& build_id, std::unique_ptr<binary::Binary> binary) {
  Module& module = modules_.emplace_back();
  module.index = static_cast<uint32_t>(modules_.size() - 1);
  module.path = path;
  module.build_id = binary ? binary->build_id() : build_id;
  module.key_base = next_key_base_;
  if (binary) next_key_base_ += binary->file().bytes().size + 1;
  module.binary = std::move(binary);
  return &module;
}

Module* ModuleStore::find(pid_t pid, const MappingInfo& mapping) {
  const bool is_32_bit_vdso = mapping.path == "[vdso]" && mapping.end <= UINT32_MAX;
  if (mapping.path.empty() || is_32_bit_vdso) return nullptr;
  remember_root(pid);
  const std::string identity = reported_identity(mapping);
  if (Module* held = find_held(identity)) return held;
  Module* module = known(identity);
  if (mapping.path == "[vdso]") {
    return module != nullptr ? module
                             : add(identity, mapping, parse(std::make_unique<FileBytes>(copy_own_vdso()), mapping));
  }
  const bool identity_is_proof = !mapping.build_id.empty();  // an inode can be written to, or used again
  if (module != nullptr && module->binary && identity_is_proof && !module->binary->file().was_overwritten())
    return module;
  if (Module* opened = open(pid, mapping)) return opened;
  std::unique_ptr<binary::Binary> rebuilt =
      parse(std::make_unique<FileBytes>(rebuild_from_memory(pid, mapping)), mapping);
  if (rebuilt || module == nullptr || module->binary) module = add(identity, mapping, std::move(rebuilt));
  if (module->is_jitdump()) module->clock_offset_ns = monotonic_offset_ns(pid).value_or(own_monotonic_offset_ns());
  return module;
}

// Null if the file has been written to since it was loaded. Deleting it changes its status too.
Module* ModuleStore::find_held(const std::string& identity) const {
  const auto held = held_.find(identity);
  struct stat status = {};
  if (held == held_.end() || fstat(held->second.file.get(), &status) != 0) return nullptr;
  const struct stat& before = held->second.status;
  const bool is_same = status.st_nlink == 0
                           ? is_equal(status.st_mtim, before.st_mtim) && status.st_size == before.st_size
                           : is_equal(status.st_ctim, before.st_ctim);
  return is_same ? held->second.module : nullptr;
}

void ModuleStore::remember_root(pid_t pid) {
  constexpr size_t max_roots = 32;
  struct stat mounts = {};
  if (std::exchange(last_pid_, pid) == pid || stat(fmt::format("/proc/{}/ns/mnt", pid).c_str(), &mounts) != 0) return;
  if (std::ranges::find(roots_, mounts.st_ino, &Root::mount_namespace) != roots_.end()) return;
  Descriptor folder = hold(fmt::format("/proc/{}/root", pid));
  if (!folder) return;
  roots_.push_front({mounts.st_ino, std::move(folder)});
  if (roots_.size() > max_roots) roots_.pop_back();
}

Module* ModuleStore::open(pid_t pid, const MappingInfo& mapping) {
  if (Module* module = adopt(open_in_root(pid, mapping), FoundThrough::own_root, pid, mapping)) return module;
  // The links in /proc still lead to a deleted file.
  for (const std::string& path : {mapping.path, path_of_mapped_file(pid, mapping), fmt::format("/proc/{}/exe", pid)}) {
    if (Module* module = adopt(open_untrusted_path(path), FoundThrough::another_root, pid, mapping)) return module;
  }
  for (const Root& root : roots_) {
    if (Module* module =
            adopt(open_untrusted_path(root.folder, mapping.path), FoundThrough::another_root, pid, mapping))
      return module;
  }
  return nullptr;
}

// Null unless it is the file that was mapped.
Module* ModuleStore::adopt(Descriptor file, FoundThrough route, pid_t pid, const MappingInfo& mapping) {
  struct stat status = {};
  if (!file || fstat(file.get(), &status) != 0) return nullptr;
  std::string identity = reported_identity(mapping);
  Module* module = nullptr;
  if (mapping.build_id.empty()) {
    if (!is_mapped_file(file, status, route, pid, mapping)) return nullptr;
    // A copy that keeps the modification time may have taken the place of a known file's contents.
    identity = fmt::format("{} {} {}.{} {}", status.st_dev, status.st_ino, status.st_ctim.tv_sec,
                           status.st_ctim.tv_nsec, mapping.path);
    module = known(identity);
  }
  if (module == nullptr) {
    std::unique_ptr<binary::Binary> binary =
        parse(FileBytes::load(Descriptor(fcntl(file.get(), F_DUPFD_CLOEXEC, 0))), mapping);
    if (!binary) return nullptr;
    module = add(identity, mapping, std::move(binary));
  }
  if (mapping.device != 0 && has_unique_inode(file)) {
    constexpr size_t most_held = 256;
    if (held_.size() == most_held) held_.clear();
    held_[reported_identity(mapping)] = {std::move(file), status, module};
  }
  return module;
}

Module* ModuleStore::add(const std::string& identity, const MappingInfo& mapping,
                         std::unique_ptr<binary::Binary> binary) {
  return by_identity_[identity] = modules_.add(mapping.path, mapping.build_id, std::move(binary));
}

Module* ModuleStore::known(const std::string& identity) const {
  const auto found = by_identity_.find(identity);
  return found == by_identity_.end() ? nullptr : found->second;
}

}  // namespace unspool::target
