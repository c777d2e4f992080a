#pragma once

#include <memory>

#include "sources/engine.h"

namespace unspool::sources {

// Samples with perf events alone: the kernel copies the registers and up to 64 KB of stack at each tick.
std::unique_ptr<Engine> start_perf_engine(const Scope& scope, const SamplingOptions& options);

// The same events, with a BPF program that copies exactly the used stack instead.
std::unique_ptr<Engine> start_bpf_engine(const Scope& scope, const SamplingOptions& options);

}  // namespace unspool::sources
