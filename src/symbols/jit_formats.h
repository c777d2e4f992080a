#pragma once

// The two kinds of file in which runtimes name the code that they generate.

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "unwind/bytes/region.h"

namespace unspool::symbols {

struct GeneratedFunction {
  uint64_t start = 0;
  uint64_t size = 0;
  std::string_view name;  // points into the file
  uint64_t time_ns = 0;   // since when, on the monotonic clock; 0 if the file does not say
};

// Both give the functions in the order of the file, and pass over what is malformed or half written.
std::vector<GeneratedFunction> parse_perf_map(std::string_view text);
std::optional<std::vector<GeneratedFunction>> parse_jitdump(const Region& file);  // nothing if it is none

}  // namespace unspool::symbols
