#pragma once

#include <cstdint>
#include <optional>

#include "target/runtimes/runtime.h"
#include "target/runtimes/v8/builtins.h"
#include "target/runtimes/v8/code_map.h"
#include "target/runtimes/v8/frame_namer.h"

namespace unspool::target::v8 {

// One run of V8's frames, from where the native walker has stopped to a caller in C++.
struct Walk {
  const Runtime& runtime;
  const Builtins& builtins;
  uint64_t builtins_address;
  CodeMap& code_map;
  FrameNamer& namer;
  ManagedFrames& frames;
  const RuntimeSample& sample;

  // As Runtime::unwind.
  std::optional<Frame> run(const uint64_t* registers, Stack& stack) const;
};

}  // namespace unspool::target::v8
