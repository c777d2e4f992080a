#pragma once

#include <cstdint>
#include <vector>

#include "target/runtimes/managed_frame.h"
#include "target/runtimes/v8/code_objects.h"

namespace unspool::target::v8 {

// How a frame has come to its address.
enum class Arrival : uint8_t {
  interrupted,
  called,        // a function with a frame, under which the code can have been deoptimized
  called_short,  // code without a frame, as is the deoptimizer's entry
};

struct InlinedCalls {
  std::vector<ManagedCall> calls;  // the innermost first; empty if they cannot be read
  bool is_approximate = false;
};

// At the instruction of optimized code that holds the byte at `offset`. The code's function must be known.
InlinedCalls find_inlined_calls(const Code& code, uint64_t offset, Arrival arrival, const Layout& layout);

}  // namespace unspool::target::v8
