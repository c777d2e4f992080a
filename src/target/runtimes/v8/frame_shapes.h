#pragma once

// Whether V8's code has built its frame at each instruction. It has no unwind tables, and a search forward from the pc
// ends at the jump to the next bytecode, so the code is followed from its entry.

#include <cstdint>
#include <optional>
#include <vector>

#include "unwind/arch/instruction.h"
#include "unwind/bytes/region.h"

namespace unspool::target::v8 {

struct FrameShape {
  uint8_t frames = 0;  // records that it has linked to rbp; the other members count only while there is none
  uint8_t return_register = no_register;   // that the return address has been popped into
  std::optional<int16_t> return_slot = 0;  // where the call put it, from sp; nothing after sp has moved by a variable

  bool operator==(const FrameShape&) const = default;
};

constexpr FrameShape in_frame = {1};

class FrameShapes {
 public:
  // The code is one function, and starts at its entry.
  explicit FrameShapes(const Region& code);

  // Of the instruction that holds that byte.
  FrameShape at(uint64_t offset) const;

  // It is jumped to with its caller's frame in place, and takes that down.
  bool inherits_frame() const { return inherits_frame_; }

 private:
  struct Change {
    uint32_t offset;
    FrameShape shape;
  };

  std::vector<Change> changes_;
  bool inherits_frame_ = false;
};

// Whether it calls the handler of a bytecode, as only the function with the interpreter's frame does.
bool is_interpreter_entry(const Region& code);

}  // namespace unspool::target::v8
