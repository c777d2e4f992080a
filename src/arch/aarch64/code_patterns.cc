#include "arch/aarch64/traits.h"

namespace unspool {

JumpTable AArch64::find_jump_table(const Region& /*code*/, std::span<const uint64_t> /*path*/,
                                   uint64_t /*added_constant*/) {
  return {};
}

}  // namespace unspool
