#pragma once

#include <memory>
#include <string>

#include "sources/probes/overhead.h"
#include "sources/probes/trace_engine.h"

namespace unspool::sources::probes {

struct ChosenProber {
  std::unique_ptr<Prober> prober;
  ProbeCosts costs;
  std::string uprobe_advice;  // with breakpoints: a sentence on what uprobes would take
};

// The prober that was asked for or the best that works, with a line on standard error if that is breakpoints.
ChosenProber choose_prober(const TraceOptions& options);

}  // namespace unspool::sources::probes
