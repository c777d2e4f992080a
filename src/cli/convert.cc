#include <fmt/core.h>

#include <memory>
#include <string>

#include "cli/command.h"
#include "cli/input.h"
#include "support/failure.h"
#include "support/text.h"

namespace unspool::cli {
namespace {

struct Options {
  InputOptions input = {.path = ""};
  std::string output;
};

int run(const Options& options) {
  if (options.input.path.empty() || options.output.empty()) {
    throw Failure("name a perf.data and the file to write, as in 'unspool convert perf.data -o unspool.db'");
  }
  require_other_file(options.input, options.output);
  if (options.output == "-") throw Failure("a recording cannot go to standard output; name a file with -o");
  const uint64_t samples = import_to_recording(options.input, options.output);
  fmt::print(stderr, "Wrote {} sample{} to {}\n", samples, samples == 1 ? "" : "s", printable(options.output));
  return exit_success;
}

}  // namespace

Action define_convert(Command command) {
  const auto options = std::make_shared<Options>();
  command.text("IN", " ", options->input.path, "The perf.data to read; - is standard input");
  command.text("-o,--output", "OUT", options->output, "The file to write");
  define_perf_data_options(command, options->input);
  command.examples(R"(  unspool convert perf.data -o unspool.db
  perf record --call-graph dwarf -o - make | unspool convert - -o build.db)");
  return [options] { return run(*options); };
}

}  // namespace unspool::cli
