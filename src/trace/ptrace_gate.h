#pragma once

#include <memory>

#include "capture/bpf/bpf_object.h"
#include "trace/gate.h"

namespace unspool::trace {

// The gate for the programs of trace/bpf/hold.h. It attaches to one thread for the length of one hold. It is a process
// in a session of its own, so that it can detach when the tracer has been stopped. Throws Failure.
std::unique_ptr<Gate> start_ptrace_gate(const capture::BpfObject& programs);

}  // namespace unspool::trace
