#pragma once

#include "unwind/arch/architectures.h"
#include "unwind/remembered_stack.h"

namespace unspool::library {

// 16 KB for the calling thread's last walk, its own until it ends; null if there is none to be had. That is too much
// for the thread-local storage of a library that may be dlopened, so it is mapped, or taken over from a dead thread.
RememberedStack<HostArch>* claim_last_walk();

}  // namespace unspool::library
