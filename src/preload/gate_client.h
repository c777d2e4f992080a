#pragma once

// A traced thread's side of the gate. It is async-signal-safe, keeps errno, and after a thread's first call uses
// nothing of libc, which may have breakpoints by then.

#include "preload/protocol/ring.h"

namespace unspool::preload {

// Returns once the tracer has answered, or is found stopped or dead.
void wait_at_gate(GateSlots& gate, HoldReason reason);

}  // namespace unspool::preload
