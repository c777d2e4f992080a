#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <tuple>

#include "target/stack.h"

namespace unspool::target::go {

// A chain of frame pointers skips the caller of a function that has no frame: a small leaf, or before Go 1.21 one that
// switches stacks. Go's calls are mostly direct, so the code often leaves only one place that the call can have come
// from.
class SkippedCallers {
 public:
  // The return address of the last of `frames`. `next` is the one that the chain has instead.
  std::optional<uint64_t> find(std::span<const StackFrame> frames, uint64_t next);

 private:
  // By the keys of the frame, its callee and `next`: how far the answer is from the frame's address.
  std::map<std::tuple<uint64_t, uint64_t, uint64_t>, std::optional<uint64_t>> distances_;
};

}  // namespace unspool::target::go
