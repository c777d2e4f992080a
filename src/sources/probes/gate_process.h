#pragma once

#include "sources/probes/bpf/gate_messages.h"

namespace unspool::sources::probes {

struct GateDescriptors {
  int channel = -1;  // to the tracer: a Hold goes out for each request, and comes back as its release
  int requests = -1;
  int waiting = -1;
  int preempters = -1;
};

// The main loop of the ptrace gate's process, just forked from the tracer. It ends when the channel closes.
[[noreturn]] void run_gate_process(GateDescriptors descriptors, GateState& state);

}  // namespace unspool::sources::probes
