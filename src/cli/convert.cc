#include <fmt/core.h>

#include <memory>
#include <string>

#include "cli/command.h"
#include "cli/input.h"
#include "collect/chain_converter.h"
#include "support/failure.h"
#include "support/numbers.h"
#include "support/text.h"

namespace unspool::cli {
namespace {

struct ConvertArguments {
  InputOptions input = {.path = ""};
  std::string output;
  std::string format;
};

bool wants_perf_data(const ConvertArguments& options) {
  if (!options.format.empty()) return options.format == "perf";
  const std::string_view name = base_name(options.output);
  return name.ends_with(".data") || (name.starts_with("perf.data") && !name.ends_with(".db"));
}

int run(const ConvertArguments& options) {
  if (options.input.path.empty() || options.output.empty()) {
    throw Failure("name a perf.data and the file to write, as in 'unspool convert perf.data -o unspool.db'");
  }
  require_other_file(options.input, options.output);
  if (options.output == "-") throw Failure("the result cannot go to standard output; name a file with -o");
  if (wants_perf_data(options)) {
    const collect::Converted converted =
        convert_to_chains(options.input.path, import_options(options.input), options.output);
    print_notes(converted.notes);
    fmt::print(stderr, "Wrote {} to {}, {} with a complete stack\n", count_of(converted.samples, "sample"),
               printable(options.output), converted.complete);
  } else {
    const uint64_t samples = import_to_recording(options.input, options.output);
    fmt::print(stderr, "Wrote {} to {}\n", count_of(samples, "sample"), printable(options.output));
  }
  return exit_success;
}

}  // namespace

Action define_convert(Command command) {
  const auto options = std::make_shared<ConvertArguments>();
  command.text("IN", " ", options->input.path, "The perf.data to read; - is standard input");
  command.text("-o,--output", "OUT", options->output, "The file to write");
  command.choice("--format", {"recording", "perf"}, options->format,
                 "perf is a perf.data with plain call chains (default: perf for *.data and perf.data*)");
  command.text("--event", "NAME", options->input.event, "Keep only this event's samples (default: all events)");
  define_perf_data_options(command, options->input);
  command.examples(R"(  unspool convert perf.data -o unspool.db
  unspool convert perf.data -o chains.data && perf report -i chains.data
  perf record --call-graph dwarf -o - make | unspool convert - -o build.db)");
  return [options] { return run(*options); };
}

}  // namespace unspool::cli
