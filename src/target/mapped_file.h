#pragma once

#include <sys/stat.h>
#include <sys/types.h>

#include "support/file.h"
#include "target/procfs.h"

namespace unspool::target {

// How a file was found.
enum class FoundThrough : uint8_t { own_root, another_root };

// For a mapping without a build id: whether `file` is the one that was mapped, with the contents that it had then.
bool is_mapped_file(const Descriptor& file, const struct stat& status, FoundThrough route, pid_t pid,
                    const MappingInfo& mapping);

// Whether the kernel's device and inode numbers for a mapping of this file can mean no other, while it is held open.
bool has_unique_inode(const Descriptor& file);

}  // namespace unspool::target
