#include "capture/engine.h"

#include <fmt/core.h>

#include <array>
#include <string_view>

#include "capture/perf_engine.h"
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
};

}  // namespace

std::unique_ptr<Engine> start_engine(const Scope& scope, const SamplingOptions& options) {
  for (const Choice& choice : choices) {
    if (choice.name == options.engine) return choice.start(scope, options);
  }
  for (const Choice* choice = choices.begin();; ++choice) {
    try {
      std::unique_ptr<Engine> engine = choice->start(scope, options);
      fmt::print(stderr, "unspool: sampling with the {} engine{}\n", choice->name, choice->with_more_privilege);
      return engine;
    } catch (const Failure&) {
      if (choice + 1 == choices.end()) throw;
    }
  }
}

}  // namespace unspool::capture
