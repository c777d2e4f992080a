#include "target/module_store.h"

#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/stat.h>

#include <algorithm>
#include <utility>

#include "support/untrusted_path.h"
#include "target/memory_image.h"
#include "target/narrow_vdso.h"

namespace unspool::target {
namespace {

using binary::Binary;

std::string reported_identity(const MappingInfo& mapping) {
  return fmt::format("{} {} {} {} {}", mapping.build_id, mapping.device, mapping.inode, mapping.generation,
                     mapping.path);
}

// By the time of the status, since a copy that keeps the modification time may have replaced the contents.
std::string file_identity(const struct stat& status, const std::string& path) {
  return fmt::format("{} {} {} {}", status.st_dev, status.st_ino, to_ns(status.st_ctim), path);
}

// 0 if the process is gone.
ino_t mount_namespace_of(pid_t pid) {
  struct stat status = {};
  return stat(fmt::format("/proc/{}/ns/mnt", pid).c_str(), &status) == 0 ? status.st_ino : 0;
}

std::string path_mapped_now(pid_t pid, uint64_t address) {
  for (const MappingInfo& mapping : read_mappings(pid)) {
    if (mapping.start <= address && address < mapping.end) return mapping.path;
  }
  return "";
}

std::shared_ptr<Binary> binary_from_memory(pid_t pid, const MappingInfo& mapping) {
  if (mapping.path == narrow_vdso_path) return copy_narrow_vdso(pid);
  std::shared_ptr<Binary> binary =
      mapping.path == binary::vdso_path ? copy_own_vdso() : rebuild_from_memory(pid, mapping);
  return binary && (mapping.build_id.empty() || binary::is_same_build(binary->build_id(), mapping.build_id)) ? binary
                                                                                                             : nullptr;
}

}  // namespace

std::shared_ptr<Module> ModuleStore::find(pid_t pid, const MappingInfo& mapping) {
  if (mapping.path.empty()) return nullptr;
  remember_root(pid);
  Entry& entry = find_entry(pid, mapping);
  entry.unused_since_ns = 0;
  return entry.module->holds_generated_code() ? nullptr : entry.module;
}

std::shared_ptr<Module> ModuleStore::add_unpacked(std::shared_ptr<Binary> binary) {
  const MappingInfo mapping = {.path = binary->location().path, .build_id = binary->build_id()};
  const std::string identity = "unpacked " + reported_identity(mapping);
  if (const Entry* same = mapping.build_id.empty() ? nullptr : known(identity)) return same->module;
  const Entry& entry = add(identity, mapping, std::move(binary));
  return entry.module;
}

void ModuleStore::forget_unused(uint64_t time_ns) {
  for (auto& [index, entry] : entries_) {
    if (entry.unused_since_ns == 0) entry.unused_since_ns = time_ns;
    if (entry.module.use_count() > 1) entry.unused_since_ns = 0;
  }
  const auto is_expired = [&](const Entry& entry) {
    return entry.unused_since_ns != 0 && time_ns - entry.unused_since_ns >= 60 * second;
  };
  std::erase_if(by_identity_, [&](const auto& item) { return is_expired(*item.second); });
  std::erase_if(held_, [&](const auto& item) { return is_expired(*item.second.entry); });
  std::erase_if(entries_, [&](const auto& item) { return is_expired(item.second); });
  std::erase_if(roots_, [](const KnownRoot& root) { return mount_namespace_of(root.pid) != root.mount_namespace; });
  last_pid_ = 0;
}

void ModuleStore::release_pages() const {
  for (const auto& [index, entry] : entries_) {
    if (entry.module->binary) entry.module->binary->file().release_pages();
  }
}

std::vector<std::shared_ptr<const Module>> ModuleStore::modules() const {
  std::vector<std::shared_ptr<const Module>> modules;
  modules.reserve(entries_.size());
  for (const auto& [index, entry] : entries_) modules.push_back(entry.module);
  return modules;
}

ModuleStore::Entry& ModuleStore::find_entry(pid_t pid, const MappingInfo& mapping) {
  const std::string identity = reported_identity(mapping);
  if (Entry* held = find_held(identity)) return *held;
  Entry* entry = known(identity);
  const Binary* loaded = entry != nullptr ? entry->module->binary.get() : nullptr;
  const bool is_vdso = mapping.path == binary::vdso_path || mapping.path == narrow_vdso_path;
  const bool identity_is_proof = is_vdso || !mapping.build_id.empty();  // an inode can be written to, or used again
  if (loaded != nullptr && identity_is_proof && !loaded->file().was_overwritten()) return *entry;
  if (Entry* opened = is_vdso ? nullptr : open(pid, mapping)) return *opened;

  std::shared_ptr<Binary> rebuilt = binary_from_memory(pid, mapping);
  if (rebuilt || entry == nullptr || loaded != nullptr) entry = &add(identity, mapping, std::move(rebuilt));
  Module& module = *entry->module;
  if (module.is_jitdump()) {
    module.clock_offset_ns = monotonic_offset_ns(pid).value_or(own_monotonic_offset_ns());
    const Descriptor root = hold(fmt::format("/proc/{}/root", pid));
    if (root) module.jitdump = open_without_links(root, mapping.path);
  }
  return *entry;
}

// Null if the file has been written to since it was loaded. Deleting it changes its status too.
ModuleStore::Entry* ModuleStore::find_held(const std::string& identity) const {
  const auto held = held_.find(identity);
  struct stat status = {};
  if (held == held_.end() || fstat(held->second.file.get(), &status) != 0) return nullptr;
  const struct stat& before = held->second.status;
  const bool is_same = status.st_nlink == 0
                           ? to_ns(status.st_mtim) == to_ns(before.st_mtim) && status.st_size == before.st_size
                           : to_ns(status.st_ctim) == to_ns(before.st_ctim);
  return is_same ? held->second.entry : nullptr;
}

void ModuleStore::remember_root(pid_t pid) {
  constexpr size_t max_roots = 32;
  const ino_t mounts = std::exchange(last_pid_, pid) != pid ? mount_namespace_of(pid) : 0;
  if (mounts == 0 || std::ranges::find(roots_, mounts, &KnownRoot::mount_namespace) != roots_.end()) return;
  if (binary::Root root = binary::open_root_of(pid)) roots_.push_front({mounts, pid, std::move(root)});
  if (roots_.size() > max_roots) roots_.pop_back();
}

binary::FoundFile ModuleStore::find_file(pid_t pid, const MappingInfo& mapping) {
  const binary::LiveMapping live = {
      .inode = mapping.inode,
      .generation = mapping.generation,
      .mapped_ns = mapping.mapped_ns,
      .is_still_mapped = [&] { return path_mapped_now(pid, mapping.start) == mapping.path; },
      .is_loaded = [&](const struct stat& status) { return known(file_identity(status, mapping.path)) != nullptr; }};
  binary::WantedFile wanted = {.path = mapping.path,
                               .build_id = mapping.build_id,
                               .otherwise = live,
                               .root = binary::open_root_of(pid),
                               .proc_links = {path_of_mapped_file(pid, mapping), fmt::format("/proc/{}/exe", pid)}};
  for (const KnownRoot& other : roots_) wanted.other_roots.push_back(other.root);
  binary::FoundFile found = finder_.find_binary(wanted);
  if (found.match != binary::Match::foreign_link) return found;
  // The signal engine reports the loader's path, which may lead through a link. The kernel's has none.
  wanted.path = path_mapped_now(pid, mapping.start);
  return finder_.find_binary(wanted);
}

ModuleStore::Entry* ModuleStore::open(pid_t pid, const MappingInfo& mapping) {
  binary::FoundFile found = find_file(pid, mapping);
  if (!found) return nullptr;
  const std::string identity =
      mapping.build_id.empty() ? file_identity(found.status, mapping.path) : reported_identity(mapping);
  Entry* entry = found.binary ? &add(identity, mapping, std::move(found.binary)) : known(identity);
  // All the snapshots of a btrfs volume are reported as one device, so there an inode number may mean several files.
  if (mapping.device != 0 && !is_on_file_system(found.descriptor, {BTRFS_SUPER_MAGIC})) {
    constexpr size_t most_held = 256;
    if (held_.size() == most_held) held_.clear();
    held_[reported_identity(mapping)] = {std::move(found.descriptor), found.status, entry};
  }
  return entry;
}

ModuleStore::Entry& ModuleStore::add(const std::string& identity, const MappingInfo& mapping,
                                     std::shared_ptr<Binary> binary) {
  const std::shared_ptr<Module> module = factory_.make(mapping.path, mapping.build_id, std::move(binary));
  Entry& entry = entries_[module->index] = {module};
  by_identity_[identity] = &entry;
  return entry;
}

ModuleStore::Entry* ModuleStore::known(const std::string& identity) const {
  const auto found = by_identity_.find(identity);
  return found == by_identity_.end() ? nullptr : found->second;
}

}  // namespace unspool::target
