#include <memory>

#include "audit/check/check_paths.h"
#include "cli/command.h"
#include "support/failure.h"

namespace unspool::cli {

Action define_check(Command command) {
  auto options = std::make_shared<check::CheckOptions>();
  command.list("FILE", options->paths, "Programs, shared libraries, and folders to search for them");
  command.flag("--json", options->json, "Print everything as JSON");
  command.flag("--all", options->list_all, "List every undecided function and all code without a table");
  command.examples(R"(  unspool check build/libcodec.so
  unspool check --json /usr/lib > findings.json)");

  return [options] {
    if (options->paths.empty()) throw Failure("name a file or a folder, as in 'unspool check /usr/bin/ls'");
    const check::CheckOutcome outcome = check::check_paths(*options, stdout);
    return outcome.missed_a_path ? exit_failure : (outcome.found_faults ? exit_finding : exit_success);
  };
}

}  // namespace unspool::cli
