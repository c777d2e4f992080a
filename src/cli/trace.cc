#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "cli/command.h"
#include "cli/recording.h"
#include "sources/probes/trace_engine.h"
#include "support/failure.h"

namespace unspool::cli {
namespace {

struct TraceArguments : RecordingOptions {
  sources::probes::TraceOptions trace;
  std::optional<uint32_t> frequency_hz;
  std::vector<std::string> arguments;
  std::optional<std::string> result_type;
};

constexpr const char* whole_register = "s64";

profile::KeptValue value_of_type(uint8_t argument, const std::string& type) {
  for (uint8_t bits = 8; bits <= 64; bits *= 2) {
    if (type == fmt::format("s{}", bits)) return {argument, bits, true};
    if (type == fmt::format("u{}", bits) && bits < 64) return {argument, bits, false};
  }
  throw Failure(
      "'{}' is not a type; give s8, s16, s32, s64, u8, u16 or u32. C's int is s32, and Go's int, a long and a pointer "
      "are s64",
      type);
}

std::vector<profile::KeptValue> parse_kept_values(const TraceArguments& options) {
  std::vector<profile::KeptValue> values;
  for (const std::string& text : options.arguments) {
    const int number = text.empty() ? 0 : text[0] - '0';
    if (number < 1 || number > profile::KeptValue::last_argument || (text.size() > 1 && text[1] != ':')) {
      throw Failure("--arg takes a number from 1 to {} and perhaps a type, as in 2 or 2:s32, not '{}'",
                    profile::KeptValue::last_argument, text);
    }
    if (std::ranges::count(values, number, &profile::KeptValue::argument) > 0)
      throw Failure("give --arg {} only once", number);
    values.push_back(value_of_type(static_cast<uint8_t>(number), text.size() > 1 ? text.substr(2) : whole_register));
  }
  if (options.result_type) values.push_back(value_of_type(0, *options.result_type));
  return values;
}

int run(TraceArguments options) {
  if (options.trace.patterns.empty()) throw Failure("name a function with -f, as in 'unspool trace -f malloc -- ls'");
  if (options.target.command.empty() == options.target.pids.empty()) {
    throw Failure(
        "give either a command after -- or -p PID, as in 'unspool trace -f malloc -- ls' or 'unspool trace -f malloc "
        "-p 1234'");
  }
  if (options.trace.slower_than_ns != 0) {
    options.sampling.frequency_hz = options.trace.frequency_hz = options.frequency_hz.value_or(999);
  } else if (options.frequency_hz) {
    throw Failure("-F is the rate of the samples within slow calls; give --slower-than too");
  }
  options.trace.kept_values = parse_kept_values(options);
  options.trace.debug_folders = options.names.debug_folders;
  options.start_engine = [&](const sources::Scope& scope, const sources::SamplingOptions&) {
    return start_trace_engine(scope, options.trace);
  };
  return record_and_report(options).exit_status;
}

}  // namespace

Action define_trace(Command command) {
  auto options = std::make_shared<TraceArguments>();
  command.list("COMMAND", options->target.command, "The command to run, after --");
  command.texts("-f,--function", "FUNCTION...", options->trace.patterns, options->target.command,
                "Each a name, mangled or not, a glob, LIBRARY:NAME or LIBRARY+0xADDRESS");
  command.threshold("--slower-than", options->trace.slower_than_ns,
                    "Keep only calls that take this long, such as 5ms, and show where their time went");
  command.number("-F,--frequency", "HZ", options->frequency_hz, 0, 100'000,
                 "Samples a second of CPU time within those calls (default 999); 0 for none, nor of waits");
  command.repeated("--arg", "N[:TYPE]", options->arguments,
                   "Keep the Nth integer or pointer argument as a label; TYPE is s32 for an int (default s64)");
  command.flag_with_text("--return", "TYPE", whole_register, options->result_type, "Keep the return value likewise");
  command.pids("-p,--pid", options->target.pids, "Trace running processes and their descendants instead");
  define_recording_options(command, *options);
  command.choice("--engine", {"auto", "bpf", "perf"}, options->trace.engine,
                 "bpf sets uprobes, with privilege; perf sets a few hardware breakpoints (default auto)");
  define_debug_folders(command, options->names);
  command.examples(R"(  unspool trace -f handle_request --slower-than 5ms -p 1234
  unspool trace -f libc:malloc -- ls -l
  unspool trace -f libc:read --arg 1:s32 --arg 3 --return -- ls -l
  unspool trace -f 'Parser::*' -f libz+0x8a30 -d 10s -p 1234)");
  return [options] { return run(*options); };
}

}  // namespace unspool::cli
