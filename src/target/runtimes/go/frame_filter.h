#pragma once

#include <array>
#include <cstdint>

#include "target/stack.h"

namespace unspool::target::go {

// Makes a stack read as Go's own do: it leaves out the calls of wrappers that the compiler has made. It also credits
// Go's tables with the frames that they gave, which the walker counts as DWARF's.
class FrameFilter {
 public:
  void apply(Stack& stack);

 private:
  enum class Kind : uint8_t { not_go, ordinary, wrapper, panics };

  struct Entry {
    uint64_t key = 0;  // of an instruction in its module
    Kind kind = Kind::not_go;
  };

  Kind kind_of(const StackFrame& frame);

  std::array<Entry, 1 << 14> cache_;
};

}  // namespace unspool::target::go
