#pragma once

#include <cstdint>
#include <optional>

#include "target/runtimes/hotspot/program.h"
#include "target/runtimes/runtime.h"

namespace unspool::target::hotspot {

// Runtime::unwind(), for a run of frames in the code cache.
std::optional<Frame> walk_java_frames(Program& program, const RuntimeSample& sample, const uint64_t* registers,
                                      Stack& stack);

}  // namespace unspool::target::hotspot
