#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "support/clock.h"
#include "support/warning.h"

namespace unspool::agent {

struct AgentOptions {
  std::string store;
  std::string cgroup;  // empty for the whole machine
  std::string engine = "auto";
  uint32_t frequency_hz = 99;
  bool off_cpu = false;
  std::string host;
  std::map<std::string, std::string> labels;
  uint64_t window_ns = 10 * second;
  uint64_t retain_ns = uint64_t{7} * 24 * 3600 * second;
  uint64_t most_bytes = 1'000'000'000;
  std::string url;  // ClickHouse's, or empty
  std::optional<std::string> otlp_url;
  uint64_t ship_interval_ns = 0;  // the least between two shipments
  std::optional<uint64_t> duration_ns;
};

// Runs until a signal ends it. Throws Failure only as it starts; later troubles are warnings.
void run_agent(const AgentOptions& options, const Warn& warn);

}  // namespace unspool::agent
