#pragma once

namespace unspool::preload {

// Samples the calling thread until it ends. It takes over `signal_stack`, or maps one if that is null.
void start_thread(void* signal_stack);

}  // namespace unspool::preload
