#pragma once

#include <cstdint>
#include <span>

#include "sources/probes/prober.h"

namespace unspool::sources::probes {

// What a prober's hits cost on this machine, from probing functions of our own.
class ProbeCosts {
 public:
  // Throws the prober's Failure if it does not work.
  explicit ProbeCosts(Prober& prober);

  // Of a call through the most expensive entry and exit.
  uint64_t per_call_ns(std::span<const Probe> probes) const;

 private:
  uint64_t stepped_ns_ = 0;
  uint64_t emulated_ns_ = 0;
  uint64_t stack_copy_ns_ = 0;
};

}  // namespace unspool::sources::probes
