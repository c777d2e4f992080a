#pragma once

#include <memory>

#include "sources/engine.h"

namespace unspool::sources {

// Needs no privilege: a sampler, preloaded into the command, unwinds each thread from a timer on its CPU time.
std::unique_ptr<Engine> start_signal_engine(const Scope& scope, const SamplingOptions& options);

}  // namespace unspool::sources
