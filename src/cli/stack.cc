#include <memory>

#include "cli/command.h"
#include "cli/naming.h"
#include "collect/thread_stacks.h"
#include "report/report.h"
#include "support/failure.h"

namespace unspool::cli {

Action define_stack(Command command) {
  struct Options {
    pid_t pid = 0;
    NameOptions names;
  };
  const auto options = std::make_shared<Options>();
  command.number("PID", " ", options->pid, 1, INT32_MAX, "A running process");
  define_debug_folders(command, options->names);
  command.examples("  unspool stack 1234");

  return [options] {
    if (options->pid == 0) throw Failure("name a process, as in 'unspool stack 1234'");
    Naming naming(options->names);
    const auto name_frames = [&](profile::Builder& builder, std::span<const binary::Origin> origins) {
      naming.name_new_frames(builder, origins);
      naming.finish(builder.profile(), origins);
    };
    report::print_thread_listing(collect::take_thread_stacks(options->pid, name_frames), stdout);
    return exit_success;
  };
}

}  // namespace unspool::cli
