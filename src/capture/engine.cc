#include "capture/engine.h"

#include <fmt/core.h>

#include <array>
#include <string_view>

#include "capture/perf/perf_engine.h"
#include "capture/perf/perf_refusal.h"
#include "capture/signal/signal_engine.h"
#include "support/failure.h"

namespace unspool::capture {
namespace {

struct Choice {
  std::string_view name;
  std::unique_ptr<Engine> (*start)(const Scope&, const SamplingOptions&);
  std::string_view with_more_privilege;
};

// The best first.
constexpr std::array choices = {
    Choice{"bpf", start_bpf_engine, ""},
    Choice{"perf", start_perf_engine,
           "; root, or CAP_BPF with CAP_PERFMON, would add exact copies of deep stacks, kernel frames and --off-cpu"},
    Choice{"signal", start_signal_engine,
           ", as perf events are refused; root, or CAP_PERFMON, would add finer samples, kernel frames, static "
           "programs, -p and --off-cpu"},
};

}  // namespace

std::unique_ptr<Engine> start_engine(const Scope& scope, const SamplingOptions& options) {
  if (options.engine != "signal") check_sample_rate(options.frequency_hz);  // no reason to fall to another engine
  if (options.by_frame_pointers) {
    if (options.engine == "auto" || options.engine == "perf") return start_perf_engine(scope, options);
    throw Failure("--unwind fp takes its call chains from the perf engine; leave out --engine {}", options.engine);
  }
  for (const Choice& choice : choices) {
    if (choice.name == options.engine) return choice.start(scope, options);
  }
  std::string perf_refusal;
  for (const Choice* choice = choices.begin();; ++choice) {
    try {
      std::unique_ptr<Engine> engine = choice->start(scope, options);
      fmt::print(stderr, "unspool: sampling with the {} engine{}\n", choice->name, choice->with_more_privilege);
      return engine;
    } catch (const Failure& refusal) {
      if (choice->name == "perf") perf_refusal = refusal.what();
      if (choice + 1 != choices.end()) continue;
      // The signal engine was never a way to sample anything but a command.
      if (scope.kind != Scope::Kind::command) throw Failure("{}", perf_refusal);
      throw Failure("{}; and {}", perf_refusal, refusal.what());
    }
  }
}

}  // namespace unspool::capture
