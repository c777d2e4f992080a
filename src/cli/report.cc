#include "report/report.h"

#include <unistd.h>

#include <memory>
#include <string>

#include "cli/command.h"
#include "cli/input.h"

namespace unspool::cli {

Action define_report(Command command) {
  struct Options {
    InputOptions input;
    std::string format = "summary";
    std::string output;
  };
  const auto options = std::make_shared<Options>();

  command.text("FILE", " ", options->input.path,
               "The recording or perf.data to read; - is standard input (default: unspool.db)");
  command.choice("--format", report::format_names(), options->format, "What to write (default: summary)");
  command.text("-o,--output", "OUT", options->output, "Write to this file instead of standard output");
  define_perf_data_options(command, options->input);
  command.examples(R"(  unspool report                                 the hottest functions in unspool.db
  unspool report perf.data                       the same for what perf recorded
  unspool report --format html -o a.html a.db    a flame graph of a.db
  unspool report --format folded | grep read     the stacks that mention read
  unspool report --format json                   counts of complete and lost samples)");

  return [options] {
    require_other_file(options->input, options->output);
    const bool to_standard_output = report::is_standard_output(options->output);
    if (!to_standard_output) report::check_writable(options->output);
    const bool shows_notes = options->format == "summary" && to_standard_output && isatty(STDOUT_FILENO) != 0;
    report::write_report(open_profile(options->input, shows_notes), options->format, options->output);
    return exit_success;
  };
}

}  // namespace unspool::cli
