#pragma once

#include <cstdint>
#include <optional>

#include "unwind/arch/instruction.h"
#include "unwind/bytes/region.h"

namespace unspool::target {

template <class Arch>
constexpr uint64_t direct_call_length = Arch::instruction_alignment == 1 ? 5 : 4;

// Where the instruction before `return_address` leads, if that is a direct call.
template <class Arch>
std::optional<uint64_t> target_of_call_before(const Region& code, uint64_t return_address) {
  Instruction call;
  const bool is_direct = Arch::decode(code, return_address - direct_call_length<Arch>, call) &&
                         call.flow == Flow::call && call.length == direct_call_length<Arch>;
  return is_direct ? std::optional(call.target) : std::nullopt;
}

}  // namespace unspool::target
