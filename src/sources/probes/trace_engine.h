#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "sources/engine.h"

namespace unspool::sources::probes {

struct TraceOptions {
  std::vector<std::string> patterns;
  uint64_t slower_than_ns = 0;
  uint32_t frequency_hz = 0;  // of the samples within calls; 0 for none
  std::vector<profile::KeptValue> kept_values;
  std::string engine = "auto";  // or "bpf" for uprobes, or "perf" for hardware breakpoints
  std::vector<std::string> debug_folders;
};

// An engine whose samples are the calls of some functions, in a command or a process and in whatever that starts.
std::unique_ptr<Engine> start_trace_engine(const Scope& scope, const TraceOptions& options);

}  // namespace unspool::sources::probes
