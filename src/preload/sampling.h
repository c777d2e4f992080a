#pragma once

// Starting and stopping the sampler in a process and its threads.

namespace unspool::preload {

// Acts once. Other libraries' constructors may run before the sampler's, so each wrapper calls it too.
void start_process();

// Samples the calling thread until it ends. It takes over `signal_stack`, or maps one if that is null.
void start_thread(void* signal_stack);

}  // namespace unspool::preload
