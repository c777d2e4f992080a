#pragma once

// Each thread gets an alternate signal stack, so that a sample takes nothing from the stack that it interrupts. The
// program sees only the one that it has set itself, which is used instead if it is large enough for both.

#include <ucontext.h>

namespace unspool::preload {

// Gives its lowest address, or null if the kernel refuses. It is free for other use until it is installed.
void* map_signal_stack();
void unmap_signal_stack(void* stack);

// For the calling thread. The second also unmaps it.
void install_signal_stack(void* stack);
void remove_signal_stack();

// False if the handler with this context has interrupted one of the program's, and too little of its stack is left.
bool has_room_to_sample(const ucontext_t* context);

}  // namespace unspool::preload
