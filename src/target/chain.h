#pragma once

#include <cstdint>
#include <vector>

#include "unwind/outcome.h"

namespace unspool::target {

// The user frames of a sample, as somebody else has listed them.
struct Chain {
  enum class Kind : uint8_t {
    none,
    leaf_only,       // the pc, if even that is known: the recorder asked for no stacks
    frame_pointers,  // the pc, then the return address in each frame record
    open_calls,      // from the last branch record: the pc, then the address of each call instruction
    unwound,         // from an unwinder: the pc, then an address inside each call
  };

  Kind kind = Kind::none;
  std::vector<uint64_t> addresses;   // innermost first
  Ending ending = Ending::complete;  // the unwinder's
};

}  // namespace unspool::target
