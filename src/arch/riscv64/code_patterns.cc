#include "arch/riscv64/traits.h"

namespace unspool {

JumpTable RiscV64::find_jump_table(const Region& /*code*/, std::span<const uint64_t> /*path*/,
                                   uint64_t /*added_constant*/) {
  return {};
}

}  // namespace unspool
