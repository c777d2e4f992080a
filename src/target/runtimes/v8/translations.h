#pragma once

// What optimized code keeps for the deoptimizer. Maglev's code has no table of positions, so these are all that tell
// its lines and inlined calls.

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "target/runtimes/v8/layouts.h"

namespace unspool::target::v8 {

// A call under which the code can be deoptimized. Offsets count from the first instruction.
struct Safepoint {
  uint32_t return_offset = 0;
  uint32_t exit = 0;        // an index among the exits to the deoptimizer
  uint32_t trampoline = 0;  // what deoptimization replaces the return address with
};

// In order of their offsets.
std::vector<Safepoint> read_safepoints(std::span<const uint8_t> table, const Layout& layout, bool is_maglev);

struct TranslatedFrame {
  int32_t bytecode_offset = 0;
  int32_t function = 0;  // an index among the literals
};

// The interpreter's frames that the translation at `offset` makes, the outermost first. Empty if it cannot be read.
std::vector<TranslatedFrame> read_translation(std::span<const uint8_t> translations, uint64_t offset,
                                              const TranslationFormat& format);

}  // namespace unspool::target::v8
