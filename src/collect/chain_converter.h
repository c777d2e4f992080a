#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "collect/importer.h"

namespace unspool::collect {

struct Converted {
  uint64_t samples = 0;
  uint64_t complete = 0;
  std::vector<std::string> notes;
};

// Writes `input` again as an uncompressed perf.data in the file form, with plain call chains in place of stack dumps
// and deferred chains. It leaves out the samples that are damaged or not of the chosen event. Throws Failure.
Converted convert_to_chains(const std::string& input, ImportOptions options, const std::string& output);

}  // namespace unspool::collect
