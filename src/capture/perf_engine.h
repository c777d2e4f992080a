#pragma once

#include <cstdint>
#include <memory>

#include "capture/engine.h"

namespace unspool::capture {

// Samples with perf events alone: the kernel copies the registers and up to 64 KB of stack at each tick.
std::unique_ptr<Engine> start_perf_engine(const Scope& scope, uint32_t frequency_hz);

}  // namespace unspool::capture
