#pragma once

#include <string>

#include "support/file.h"

namespace unspool {

// Keeps other unspool processes from claiming the same output path while it lives, whether or not a file is there and
// however often that is replaced. It is a lock on the folder, so it makes no file and ends with its process.
class PathClaim {
 public:
  // Throws Failure if the path is claimed. `cure` ends that message. Where the folder cannot be read or locked it
  // claims nothing.
  PathClaim(const std::string& path, const char* cure);
  PathClaim(const PathClaim&) = delete;
  PathClaim& operator=(const PathClaim&) = delete;
  ~PathClaim();

 private:
  Descriptor folder_;
};

}  // namespace unspool
