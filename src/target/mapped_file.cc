#include "target/mapped_file.h"

#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>

#include <algorithm>

#include "support/clock.h"

namespace unspool::target {
namespace {

bool is_on(const Descriptor& file, uint32_t magic) {
  struct statfs system = {};
  return fstatfs(file.get(), &system) == 0 && static_cast<uint32_t>(system.f_type) == magic;
}

// A time in the future comes from another machine's clock, and says nothing.
bool is_after_mapping(const timespec& time, const MappingInfo& mapping) {
  const uint64_t age_ns = now_ns(CLOCK_REALTIME) - (time.tv_sec * second + time.tv_nsec);
  return mapping.mapped_ns != 0 && age_ns < now_ns() - mapping.mapped_ns;
}

bool is_still_mapped(pid_t pid, const MappingInfo& mapping) {
  return std::ranges::any_of(read_mappings(pid), [&](const MappingInfo& now) {
    return now.start <= mapping.start && mapping.start < now.end && now.path == mapping.path;
  });
}

bool has_other_generation(const Descriptor& file, const MappingInfo& mapping) {
  long generation = 0;
  return mapping.generation != 0 && ioctl(file.get(), FS_IOC_GETVERSION, &generation) == 0 &&
         static_cast<uint32_t>(generation) != mapping.generation;
}

}  // namespace

// For a mapping on overlayfs, many kernels report the inode of the file in its layer. stat() may add the layer's number
// in the top bits, and after a copy-up it keeps giving the inode of the lower file. In that last case the path in the
// process's own root has to do, provided that the file there is older than the mapping.
bool is_mapped_file(const Descriptor& file, const struct stat& status, FoundThrough route, pid_t pid,
                    const MappingInfo& mapping) {
  constexpr uint64_t below_layer_number = (uint64_t{1} << 48) - 1;
  const bool has_changed = is_after_mapping(status.st_ctim, mapping);
  if (status.st_ino != mapping.inode) {
    if (!is_on(file, OVERLAYFS_SUPER_MAGIC)) return false;
    if ((status.st_ino & below_layer_number) != mapping.inode)
      return route == FoundThrough::own_root && mapping.mapped_ns != 0 && !has_changed;
  }
  if (has_other_generation(file, mapping)) return false;
  // The status also changes when a file is renamed or deleted, and a writer can set the modification time back.
  return !has_changed || (!is_after_mapping(status.st_mtim, mapping) && is_still_mapped(pid, mapping));
}

// All the snapshots of a btrfs volume are reported as one device.
bool has_unique_inode(const Descriptor& file) { return !is_on(file, BTRFS_SUPER_MAGIC); }

}  // namespace unspool::target
