#pragma once

#include <sys/types.h>

#include <functional>
#include <thread>

namespace unspool::sources::probes {

// Attaches to our own child until its exec, and runs `at_exec` before the new program's first instruction. That is on
// the returned thread. Nothing happens if ptrace is refused.
std::jthread stop_at_exec(pid_t child, std::function<void()> at_exec);

}  // namespace unspool::sources::probes
