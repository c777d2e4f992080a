#include "sources/engine.h"

#include <array>
#include <fstream>
#include <string_view>

#include "sources/perf/event_names.h"
#include "sources/perf/perf_refusal.h"
#include "sources/preloaded/preload_engine.h"
#include "support/failure.h"
#include "support/text.h"
#include "unwind/elf/program_kind.h"

namespace unspool::sources {
namespace {

struct Choice {
  std::string_view name;
  std::unique_ptr<Engine> (*start)(const Scope&, const SamplingOptions&);
  std::string_view lacks;
};

// The best first.
constexpr std::array choices = {
    Choice{"bpf", start_bpf_engine, ""},
    Choice{"perf", start_perf_engine, "exact copies of deep stacks"},
    Choice{"signal", start_signal_engine, "kernel frames, static programs, -p and --off-cpu"},
};

// By its name or its first line, since the command may be a launcher. It only picks the engine.
bool seems_to_run_python(const std::string& program) {
  Path storage;
  std::array<char, 128> start = {};
  std::ifstream(search_path(program.c_str(), storage)).get(start.data(), start.size());
  const std::string_view line = start.data();
  return base_name(program).starts_with("python") ||
         (line.starts_with("#!") && line.find("python") != std::string_view::npos);
}

bool is_signal_better_than_perf(const Scope& scope, const SamplingOptions& options) {
  return scope.kind == Scope::Kind::command && options.events.empty() && !options.off_cpu &&
         options.tables == binary::TablePreference::dwarf_first && seems_to_run_python(scope.path) &&
         !find_obstacle_to_preload(scope.path);
}

}  // namespace

std::unique_ptr<Engine> start_engine(const Scope& scope, const SamplingOptions& options) {
  if (options.heap_interval) return start_heap_engine(scope, options);
  // These are no reasons to fall to another engine.
  const bool needs_perf_events = !parse_events(options).counters.empty();
  if (options.engine == "signal" && needs_perf_events)
    throw Failure("the signal engine samples only CPU time; -e needs the perf or bpf engine");
  if (options.engine != "signal") check_sample_rate(options.frequency_hz);
  if (options.by_frame_pointers) {
    if (options.engine == "auto" || options.engine == "perf") return start_perf_engine(scope, options);
    throw Failure("--unwind fp takes its call chains from the perf engine; leave out --engine {}", options.engine);
  }
  for (const Choice& choice : choices) {
    if (choice.name == options.engine) return choice.start(scope, options);
  }
  std::string better_refusal;  // why the engine before was refused
  for (const Choice* choice = choices.begin();; ++choice) {
    if (choice->name == "perf" && is_signal_better_than_perf(scope, options)) {
      better_refusal += "; the perf engine cannot copy Python's frames";
      continue;
    }
    try {
      std::unique_ptr<Engine> engine = choice->start(scope, options);
      const std::string reason =
          better_refusal.empty() ? "" : fmt::format(", without {}: {}", choice->lacks, printable(better_refusal));
      fmt::print(stderr, "unspool: sampling with the {} engine{}\n", choice->name, reason);
      return engine;
    } catch (const Failure& refusal) {
      // The signal engine samples nothing but a command's CPU time.
      if (choice->name == "perf" && (scope.kind != Scope::Kind::command || needs_perf_events)) throw;
      if (choice + 1 == choices.end()) throw Failure("{}; and {}", better_refusal, refusal.what());
      better_refusal = refusal.what();
    }
  }
}

}  // namespace unspool::sources
