#pragma once

#include <memory>

#include "capture/engine.h"

namespace unspool::capture {

// Needs no privilege: a sampler, preloaded into the command, unwinds each thread from a timer on its CPU time.
std::unique_ptr<Engine> start_signal_engine(const Scope& scope, const SamplingOptions& options);

}  // namespace unspool::capture
