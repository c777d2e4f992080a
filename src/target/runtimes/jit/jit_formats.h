#pragma once

// The two kinds of file in which runtimes name the code that they generate.

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "unwind/bytes/region.h"

namespace unspool::target::jit {

struct GeneratedFunction {
  uint64_t start = 0;
  uint64_t size = 0;
  std::string_view name;  // points into the file
  // It was generated between these times, on the monotonic clock.
  uint64_t earliest_ns = 0;
  uint64_t latest_ns = UINT64_MAX;
  // A jitdump may have these too.
  Region instructions;
  Region eh_frame;
};

// Both give the functions in the order in which they were generated, and pass over what is malformed or half written.
std::vector<GeneratedFunction> parse_perf_map(std::string_view text);
std::optional<std::vector<GeneratedFunction>> parse_jitdump(const Region& file);  // nothing if it is none

}  // namespace unspool::target::jit
