#pragma once

#include <memory>
#include <string>

#include "sources/probes/prober.h"

namespace unspool::sources::probes {

// The processor's breakpoints, as perf events. They need no privilege, but there are few. Throws Failure with what it
// needs; `uprobe_advice` says what uprobes would take.
std::unique_ptr<Prober> make_breakpoints(const std::string& uprobe_advice);

}  // namespace unspool::sources::probes
