#include "report/report.h"

#include <unistd.h>

#include <memory>
#include <string>

#include "cli/command.h"
#include "cli/input.h"
#include "profile/baseline.h"

namespace unspool::cli {
namespace {

struct Options {
  InputOptions input;
  std::optional<std::string> base;
  std::string format = "summary";
  std::string output;
  report::Options report;
};

int run(const Options& options) {
  report::check_options(options.format, options.report, options.base.has_value());
  InputOptions base = options.input;
  base.path = options.base.value_or("");
  require_other_file(options.input, options.output);
  if (options.base) require_other_file(base, options.output);
  const bool to_standard_output = report::is_standard_output(options.output);
  if (!to_standard_output) report::check_writable(options.output);

  const bool shows_notes = options.format == "summary" && to_standard_output && isatty(STDOUT_FILENO) != 0;
  profile::Profile profile = open_profile(options.input, shows_notes);
  if (options.base) profile::set_baseline(profile, open_profile(base));
  report::write_report(profile, options.format, options.report, options.output);
  return exit_success;
}

}  // namespace

Action define_report(Command command) {
  const auto options = std::make_shared<Options>();
  command.text("FILE", " ", options->input.path,
               "The recording or perf.data to read; - is standard input (default: unspool.db)");
  command.choice("--format", report::format_names(), options->format, "What to write (default: summary)");
  command.text("-o,--output", "OUT", options->output, "Write to this file instead of standard output");
  command.text("--base", "OTHER", options->base, "Show the difference from this recording or perf.data");
  command.text("--function", "REGEX", options->report.function, "For callers and lines: the functions to show");
  command.text("--binary", "NAME|BUILD-ID", options->report.binary, "For llvm-sample: the program or library");
  define_perf_data_options(command, options->input);
  command.examples(R"(  unspool report                                 the hottest functions in unspool.db
  unspool report perf.data                       the same for what perf recorded
  unspool report --format html -o a.html a.db    a flame graph of a.db
  unspool report --format folded | grep read     the stacks that mention read
  unspool report --format json                   counts of complete and lost samples)");
  return [options] { return run(*options); };
}

}  // namespace unspool::cli
