#pragma once

#include "target/address_space.h"
#include "target/stack.h"

namespace unspool::target {

// A function that ends in a tail call has no frame. Where its caller has called it directly, that call still names it,
// and this puts it back as a frame at its first instruction. It looks only at the innermost frames.
void add_tail_callers(const AddressSpace& space, Stack& stack);

}  // namespace unspool::target
