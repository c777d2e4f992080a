#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "profile/listing.h"
#include "symbols/source_checksums.h"

namespace unspool::symbols {

// What tells whether a source file is still the one that a module was compiled from.
struct BuildFacts {
  SourceChecksums checksums;
  std::optional<uint64_t> built_unix_ns;  // the time of the binary, if that is at hand
  uint64_t recorded_unix_ns = 0;          // when the recording ended
};

// Looks for the file at its untrusted `path`, and under each of the user's `folders` by ever fewer of that path's last
// names. It never gives the text of a file that is known to differ. Times alone do not refuse a file in those folders:
// the user vouches for them, and a fresh checkout has fresh times.
profile::SourceText find_source(const std::string& path, uint32_t last_line, const BuildFacts& build,
                                const std::vector<std::string>& folders);

}  // namespace unspool::symbols
