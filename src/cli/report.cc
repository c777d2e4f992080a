#include "report/report.h"

#include <memory>
#include <string>

#include "cli/command.h"

namespace unspool::cli {

Action define_report(Command command) {
  struct Options {
    std::string recording = "unspool.db";
    std::string format = "summary";
    std::string output;
  };
  const auto options = std::make_shared<Options>();

  command.text("FILE", " ", options->recording, "The recording to read (default: unspool.db)");
  command.choice("--format", report::format_names(), options->format, "What to write (default: summary)");
  command.text("-o,--output", "OUT", options->output, "Write to this file instead of standard output");
  command.examples(R"(  unspool report                                 the hottest functions in unspool.db
  unspool report --format html -o a.html a.db    a flame graph of a.db
  unspool report --format folded | grep read     the stacks that mention read
  unspool report --format json                   counts of complete and lost samples)");

  return [options] {
    report::write_report(options->recording, options->format, options->output);
    return exit_success;
  };
}

}  // namespace unspool::cli
