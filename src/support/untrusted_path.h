#pragma once

// Paths that another user may have written or may change: those that a process or a file names, and those of outputs.
// The rule: with privilege, a symbolic link is followed only if it belongs to root or to whoever runs the tool.
// On failure errno says why, and ELOOP means a link that is not followed.

#include <optional>
#include <string>

#include "support/file.h"

namespace unspool {

constexpr const char* behind_foreign_link = "it lies behind a symbolic link of another user";

// Like open_regular_file(). The files of /proc and /sys are refused too, since reading one may have effects.
// Under /proc/PID/root, links and ".." stay inside that root.
Descriptor open_untrusted_path(const std::string& path);

// The same inside a root.
Descriptor open_untrusted_path(const Descriptor& root, const std::string& path);

// The same with no link at all, for a file that is never one, whoever runs the tool.
Descriptor open_without_links(const Descriptor& root, const std::string& path);

// Where a path leads. Only its folder must exist.
struct Destination {
  Descriptor folder;
  std::string path;  // absolute, and without links
};

std::optional<Destination> find_destination(const std::string& path);
std::optional<Destination> find_destination(const Descriptor& root, const std::string& path);

}  // namespace unspool
