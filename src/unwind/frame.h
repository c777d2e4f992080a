#pragma once

#include <cstdint>

#include "unwind/outcome.h"

namespace unspool {

// The registers of one stack frame that every walk tracks, and how the frame was found.
struct Frame {
  uint64_t pc = 0;
  uint64_t sp = 0;
  uint64_t fp = 0;  // 0 if it is lost
  Method method = Method::context;
  bool interrupted = false;  // pc is the next instruction to run; otherwise it is a return address

  // An address inside the instruction that is running. A call may be the last instruction of its function.
  uint64_t instruction() const { return interrupted ? pc : pc - 1; }
};

}  // namespace unspool
