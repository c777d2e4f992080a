#include <memory>

#include "cli/command.h"
#include "cli/recording.h"
#include "sources/probes/trace_engine.h"
#include "support/failure.h"

namespace unspool::cli {
namespace {

struct Options : RecordingOptions {
  sources::probes::TraceOptions trace;
};

int run(Options options) {
  if (options.trace.patterns.empty()) throw Failure("name a function with -f, as in 'unspool trace -f malloc -- ls'");
  if (options.target.command.empty() == options.target.pids.empty()) {
    throw Failure(
        "give either a command after -- or -p PID, as in 'unspool trace -f malloc -- ls' or 'unspool trace -f malloc "
        "-p 1234'");
  }
  options.trace.debug_folders = options.names.debug_folders;
  options.start_engine = [&](const sources::Scope& scope, const sources::SamplingOptions&) {
    return start_trace_engine(scope, options.trace);
  };
  return record_and_report(options).exit_status;
}

}  // namespace

Action define_trace(Command command) {
  auto options = std::make_shared<Options>();
  command.list("COMMAND", options->target.command, "The command to run, after --");
  command.texts("-f,--function", "FUNCTION...", options->trace.patterns, options->target.command,
                "Each a name, mangled or not, a glob, LIBRARY:NAME or LIBRARY+0xADDRESS");
  command.threshold("--slower-than", options->trace.slower_than_ns,
                    "Keep stacks only of calls that take this long, such as 5ms");
  command.pids("-p,--pid", options->target.pids, "Trace running processes and their descendants instead");
  define_recording_options(command, *options);
  command.choice("--engine", {"auto", "bpf", "perf"}, options->trace.engine,
                 "bpf sets uprobes, with privilege; perf sets a few hardware breakpoints (default auto)");
  define_debug_folders(command, options->names);
  command.examples(R"(  unspool trace -f handle_request --slower-than 5ms -p 1234
  unspool trace -f libc:malloc -- ls -l
  unspool trace -f 'Parser::*' -f libz+0x8a30 -d 10s -p 1234)");
  return [options] { return run(*options); };
}

}  // namespace unspool::cli
