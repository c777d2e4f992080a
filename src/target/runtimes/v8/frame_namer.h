#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <unordered_map>

#include "target/runtimes/v8/code_objects.h"
#include "target/runtimes/v8/functions.h"
#include "target/runtimes/v8/heap.h"
#include "target/runtimes/v8/inlining.h"

namespace unspool::target::v8 {

// Describes the frames of one process, and keeps what it has read for that.
class FrameNamer {
 public:
  FrameNamer(const Layout& layout, uint64_t always_mapped, std::span<const uint8_t> bytecode_sizes,
             ManagedFrames& frames)
      : heap_(layout, always_mapped), bytecode_sizes_(bytecode_sizes), frames_(frames) {}

  struct Site {
    std::shared_ptr<Code> code;           // null if the frame's code was not found
    const ManagedFrame* frame = nullptr;  // null in a copy of the interpreter, and in code that has no name
    bool lacks_inlined = false;           // calls that are inlined there cannot be read
  };

  Heap& heap() { return heap_; }
  CodeObjects& codes() { return codes_; }

  // These give an unread frame rather than null.
  const ManagedFrame* unoptimized(const Evidence& evidence, std::optional<int32_t> bytecode_offset);
  const ManagedFrame* unread();

  // Null unless the tick has copied it.
  const ManagedFrame* function_alone(const Evidence& evidence);

  // Of a frame that generated code has built. The reference lasts until the next call.
  const Site& generated(uint64_t address, Arrival arrival, const Evidence& evidence);

  // Of generated code that is without its frame, or has only begun it. Null if it has no name.
  const ManagedFrame* outside_frame(const Code& code, uint64_t address, uint64_t closure);

 private:
  const ManagedFrame* stub_of(const Code& code);
  void describe_optimized(uint64_t address, Arrival arrival, Site& site);

  Heap heap_;
  std::span<const uint8_t> bytecode_sizes_;
  ManagedFrames& frames_;
  Functions functions_{heap_, frames_};
  CodeObjects codes_{heap_, functions_};
  std::unordered_map<uint64_t, Site> sites_;  // by address and arrival
  Site unkept_;
};

}  // namespace unspool::target::v8
