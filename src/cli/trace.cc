#include <memory>

#include "cli/command.h"
#include "cli/recording.h"
#include "sources/probes/trace_engine.h"
#include "support/failure.h"

namespace unspool::cli {
namespace {

struct Options {
  std::vector<std::string> functions;
  std::optional<uint64_t> slower_than_ns;
  std::optional<std::string> output;
  std::optional<uint64_t> duration_ns;
  std::string engine = "auto";
  uint64_t pid = 0;
  NameOptions names;
  std::vector<std::string> command;
};

int run(const Options& options) {
  if (options.functions.empty()) throw Failure("name a function with -f, as in 'unspool trace -f malloc -- ls'");
  if (options.command.empty() == (options.pid == 0)) {
    throw Failure(
        "give either a command after -- or -p PID, as in 'unspool trace -f malloc -- ls' or 'unspool trace -f malloc "
        "-p 1234'");
  }
  const sources::probes::TraceOptions traced = {options.functions, options.slower_than_ns.value_or(0), options.engine,
                                                options.names.debug_folders};
  const std::string output = recording_path(options.output);
  return record_and_report({.target = {.command = options.command,
                                       .pid = static_cast<pid_t>(options.pid),
                                       .duration_ns = options.duration_ns},

                            .start_engine =
                                [&](const sources::Scope& scope, const sources::SamplingOptions&) {
                                  return sources::probes::start_trace_engine(scope, traced);
                                }},
                           output, options.names)
      .exit_status;
}

}  // namespace

Action define_trace(Command command) {
  auto options = std::make_shared<Options>();
  command.list("COMMAND", options->command, "The command to run, after --");
  command.texts("-f,--function", "FUNCTION...", options->functions, options->command,
                "Each a name, mangled or not, a glob, LIBRARY:NAME or LIBRARY+0xADDRESS");
  command.threshold("--slower-than", options->slower_than_ns,
                    "Keep stacks only of calls that take this long, such as 5ms");
  command.number("-p,--pid", "PID", options->pid, 1, INT32_MAX, "Trace a running process and its descendants instead");
  command.text("-o,--output", "FILE", options->output,
               "The recording; the flame graph goes beside it (default unspool.db)");
  command.duration("-d,--duration", options->duration_ns,
                   "Stop after this long, such as 10s; a command then gets SIGTERM");
  command.choice("--engine", {"auto", "bpf", "perf"}, options->engine,
                 "bpf sets uprobes, with privilege; perf sets a few hardware breakpoints (default auto)");
  define_debug_folders(command, options->names);
  command.examples(R"(  unspool trace -f handle_request --slower-than 5ms -p 1234
  unspool trace -f libc:malloc -- ls -l
  unspool trace -f 'Parser::*' -f libz+0x8a30 -d 10s -p 1234)");
  return [options] { return run(*options); };
}

}  // namespace unspool::cli
