#include "audit/verify/verify.h"

#include <memory>

#include "cli/command.h"
#include "cli/naming.h"
#include "support/failure.h"

namespace unspool::cli {

Action define_verify(Command command) {
  struct Options : verify::VerifyOptions {
    std::string source = "auto";
    NameOptions names;
  };
  auto options = std::make_shared<Options>();
  command.list("COMMAND", options->command, "The command to step, after --");
  command.text("--from", "FUNCTION", options->from, "Let each thread run free until it enters this function");
  command.number("--steps", "N", options->max_steps, 1, INT64_MAX, "Kill the command after this many instructions");
  command.choice("--unwind", {"auto", "dwarf", "sframe", "code", "fp", "library"}, options->source,
                 "Judge one source of rules alone, or those that libunspool has (default auto: all)");
  command.text("--sysroot", "DIR", options->sysroot, "Where the libraries of a program for another architecture are");
  define_debug_folders(command, options->names);
  command.examples(R"(  unspool verify -- ls
  unspool verify --from main --steps 1000000 -- ./server
  unspool verify --unwind dwarf -- /usr/bin/printf %g 1.5e300)");

  return [options] {
    if (options->command.empty()) throw Failure("give a command, as in 'unspool verify -- ls'");
    if (options->source == "dwarf") options->only_source = Method::dwarf;
    if (options->source == "sframe") options->only_source = Method::sframe;
    if (options->source == "code") options->only_source = Method::code;
    if (options->source == "fp") options->only_source = Method::frame_pointer;
    options->as_library = options->source == "library";
    options->debug_folders = options->names.debug_folders;
    return verify::verify_command(*options, print_warning, stdout) ? exit_success : exit_finding;
  };
}

}  // namespace unspool::cli
