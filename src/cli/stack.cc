#include <memory>

#include "cli/command.h"
#include "cli/naming.h"
#include "collect/thread_stacks.h"
#include "profile/query/runtime_frames.h"
#include "report/report.h"
#include "support/failure.h"

namespace unspool::cli {

Action define_stack(Command command) {
  struct Options {
    pid_t pid = 0;
    NameOptions names;
    bool no_native = false;
  };
  const auto options = std::make_shared<Options>();
  command.number("PID", " ", options->pid, 1, INT32_MAX, "A running process");
  command.flag("--no-native", options->no_native, "In stacks with Python, Java or JavaScript, show only those");
  define_debug_folders(command, options->names);
  command.examples("  unspool stack 1234");

  return [options] {
    if (options->pid == 0) throw Failure("name a process, as in 'unspool stack 1234'");
    Naming naming(options->names);
    const auto name_frames = [&](profile::Builder& builder, std::span<const binary::Origin> origins) {
      naming.name_new_frames(builder, origins);
      naming.finish(builder.profile(), origins);
    };
    profile::Profile stacks = collect::take_thread_stacks(options->pid, name_frames);
    if (options->no_native) profile::hide_native_frames(stacks);
    report::print_thread_listing(stacks, stdout);
    return exit_success;
  };
}

}  // namespace unspool::cli
