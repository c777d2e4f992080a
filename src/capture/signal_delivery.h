#pragma once

#include "process/snapshot.h"

namespace unspool::capture {

// To start a signal's handler, AArch64's kernel saves the registers, sets sp and the pc, and only then the link
// register. A tick in between would show the handler under a false caller. If that is the state of `user`, this gives
// it the saved registers back.
void undo_half_delivered_signal(process::Snapshot& user);

}  // namespace unspool::capture
