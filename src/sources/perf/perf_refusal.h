#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

#include "support/failure.h"

namespace unspool::sources {

// Why perf_event_open failed with `error`, and the cure. `pid` is 0 if the event was on the recorder itself.
Failure explain_perf_refusal(int error, pid_t pid);

// The same for events on a cgroup, or with no `cgroup` on the whole machine.
Failure explain_cpu_wide_refusal(int error, const std::string& cgroup);

uint32_t highest_sample_rate();

// Throws if the kernel allows no such rate.
void check_sample_rate(uint32_t frequency_hz);

}  // namespace unspool::sources
