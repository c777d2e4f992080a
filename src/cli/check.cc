#include <memory>

#include "audit/check/file_checker.h"
#include "cli/command.h"
#include "cli/naming.h"
#include "support/failure.h"

namespace unspool::cli {

Action define_check(Command command) {
  struct Options : check::CheckOptions {
    NameOptions names;
  };
  auto options = std::make_shared<Options>();
  command.list("FILE", options->paths, "Programs, shared libraries, and folders to search for them");
  command.flag("--json", options->json, "Print everything as JSON");
  command.flag("--all", options->list_all, "List every undecided function and all code without a table");
  define_debug_folders(command, options->names);
  command.examples(R"(  unspool check build/libcodec.so
  unspool check --json /usr/lib > findings.json)");

  return [options] {
    if (options->paths.empty()) throw Failure("name a file or a folder, as in 'unspool check /usr/bin/ls'");
    binary::FileFinder finder(options->names.debug_folders, print_warning);
    finder.disable_debuginfod();
    const check::CheckOutcome outcome = check::check_paths(*options, finder, stdout);
    return outcome.missed_a_path ? exit_failure : (outcome.found_faults ? exit_finding : exit_success);
  };
}

}  // namespace unspool::cli
