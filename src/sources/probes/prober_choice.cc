#include "sources/probes/prober_choice.h"

#include <fmt/core.h>
#include <linux/capability.h>

#include "sources/probes/breakpoints.h"
#include "sources/probes/uprobes.h"
#include "support/failure.h"
#include "support/kernel_version.h"
#include "support/privilege.h"

namespace unspool::sources::probes {
namespace {

// `refusal` is empty if they were not tried.
std::string advise_on_uprobes(const std::string& refusal) {
  constexpr const char* start = "Uprobes have no such limit";
  if (!refusal.empty()) return fmt::format("{}, but {}.", start, refusal);
  if (is_kernel_older_than(5, 15)) return fmt::format("{}, but need Linux 5.15 or later.", start);
  if (has_capability(CAP_SYS_ADMIN)) return fmt::format("{}: leave out --engine perf.", start);
  return fmt::format("{}, but need {}, and no --engine perf.", start, privilege_to_get("CAP_SYS_ADMIN"));
}

ChosenProber calibrate(std::unique_ptr<Prober> prober, std::string uprobe_advice) {
  const ProbeCosts costs(*prober);
  return {std::move(prober), costs, std::move(uprobe_advice)};
}

}  // namespace

ChosenProber choose_prober(const TraceOptions& options) {
  std::string refusal;
  try {
    if (options.engine != "perf") return calibrate(make_uprobes(options.slower_than_ns), "");
  } catch (const Failure& failure) {
    if (options.engine == "bpf") throw;
    refusal = failure.what();
  }
  const std::string advice = advise_on_uprobes(refusal);
  ChosenProber chosen = calibrate(make_breakpoints(advice), advice);
  fmt::print(stderr,
             "unspool: tracing with hardware breakpoints: there are {}, for all the entries and exits of the "
             "functions. {}\n",
             chosen.prober->capacity(0).addresses, advice);
  return chosen;
}

}  // namespace unspool::sources::probes
