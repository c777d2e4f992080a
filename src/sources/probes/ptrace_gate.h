#pragma once

#include <memory>

#include "sources/bpf/bpf_object.h"
#include "sources/probes/bpf/gate_messages.h"
#include "sources/probes/gate.h"

namespace unspool::sources::probes {

// The gate for the programs of sources/probes/bpf/hold.h. It attaches to one thread for the length of one hold. It is a
// process in a session of its own, so that it can detach when the tracer has been stopped. Throws Failure.
std::unique_ptr<Gate> start_ptrace_gate(const BpfObject& programs);

struct GateDescriptors {
  int channel = -1;  // to the tracer: a Hold goes out for each request, and comes back as its release
  int requests = -1;
  int waiting = -1;
  int preempters = -1;
};

// The main loop of the ptrace gate's process, just forked from the tracer. It ends when the channel closes.
[[noreturn]] void run_gate_process(GateDescriptors descriptors, GateState& state);

}  // namespace unspool::sources::probes
