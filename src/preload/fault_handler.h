#pragma once

// A handler that stands in for the default action of the signals of faults. It records the stack, and then lets the
// signal end the process. Through libc, the program sees the default action in its place.

namespace unspool::preload {

// Once the process has joined a recording. It does nothing in a program of Go's or with a sanitizer, whose runtimes may
// read actions past libc.
void watch_faults(bool has_signal_stacks);

// For the child of a fork. One that is not recorded gets the default actions back.
void watch_faults_after_fork(bool is_recorded);

// Puts the default actions back.
void stop_watching_faults();

}  // namespace unspool::preload
