#pragma once

#include <memory>

#include "sources/bpf/bpf_object.h"
#include "sources/probes/gate.h"

namespace unspool::sources::probes {

// The gate for the programs of sources/probes/bpf/hold.h. It attaches to one thread for the length of one hold. It is a
// process in a session of its own, so that it can detach when the tracer has been stopped. Throws Failure.
std::unique_ptr<Gate> start_ptrace_gate(const BpfObject& programs);

}  // namespace unspool::sources::probes
