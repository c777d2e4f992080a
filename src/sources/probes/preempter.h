#pragma once

#include "support/file.h"

namespace unspool::sources::probes {

// Pins the calling thread, and raises it above all ordinary threads if that is allowed. True if it is.
bool take_over_cpu(int cpu, int real_time_priority);

// Starts a thread that lasts as long as the process. For each thread id in `ring` it keeps that CPU busy, and so the
// thread from running on, until the id has left the `waiting` map. False if it cannot.
bool start_preempter(int cpu, Descriptor ring, int waiting);

}  // namespace unspool::sources::probes
