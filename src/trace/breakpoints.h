#pragma once

#include <memory>

#include "trace/prober.h"

namespace unspool::trace {

// The processor's breakpoints, as perf events. They need no privilege, but there are few. Throws Failure with what it
// needs.
std::unique_ptr<Prober> make_breakpoints();

}  // namespace unspool::trace
