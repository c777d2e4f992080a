#pragma once

// The library that is preloaded into a command, to sample it or to make it wait for a tracer.

#include <string>
#include <string_view>
#include <vector>

#include "sources/signal/sampler_ring.h"

namespace unspool::sources {

// The NAME=VALUE settings that make a command load it and use this ring buffer. Throws Failure if it cannot be found.
std::vector<std::string> preload_settings(const SamplerRing& ring);

bool is_sampler(std::string_view path);

}  // namespace unspool::sources
