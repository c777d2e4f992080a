#pragma once

#include <cstdint>

#include "target/runtimes/hotspot/code_cache.h"

namespace unspool::target::hotspot {

// Only calls and safepoints have descriptors, unless the target has -XX:+DebugNonSafepoints. This gives the first that
// the code at `pc` leads to: on its own path, or on the slow path of one of its checks. Null if it returns first.
const Scopes::Descriptor* find_nearest_scope(CodeCache& cache, Memory& memory, CachedBlob& blob, uint64_t pc);

}  // namespace unspool::target::hotspot
