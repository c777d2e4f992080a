#pragma once

#include "target/address_space.h"
#include "target/snapshot.h"
#include "target/unwinder.h"

namespace unspool::target {

// /proc gives only the pc and sp of a blocked thread. If the stack of such a snapshot ends at a function that counts
// from the frame pointer, this works out that register from the function's code and adds it. Other snapshots stay as
// they are.
void recover_frame_pointer(Unwinder& unwinder, const AddressSpace& space, Snapshot& snapshot);

}  // namespace unspool::target
