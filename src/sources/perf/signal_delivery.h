#pragma once

#include "target/snapshot.h"

namespace unspool::sources {

// To start a signal's handler, AArch64's kernel saves the registers, sets sp and the pc, and only then the link
// register. A tick in between would show the handler under a false caller. If that is the state of `user`, this gives
// it the saved registers back.
void undo_half_delivered_signal(target::Snapshot& user);

}  // namespace unspool::sources
