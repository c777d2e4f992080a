#include <filesystem>
#include <memory>

#include "cli/command.h"
#include "cli/naming.h"
#include "collect/core_stacks.h"
#include "collect/thread_stacks.h"
#include "profile/query/runtime_frames.h"
#include "report/thread_listing.h"
#include "support/failure.h"
#include "support/text.h"

namespace unspool::cli {
namespace {

struct StackOptions {
  std::string target;
  pid_t pid = 0;
  NameOptions names;
  std::string sysroot;
  std::string format = "text";
  bool no_native = false;
  bool no_merge = false;
};

// 0 if the target is a file. A file that is no core does not count: it may be where the output goes.
pid_t choose_process(const StackOptions& options) {
  const std::string& target = options.target;
  if (options.pid != 0 && !target.empty()) throw Failure("name one process or one core file, not both");
  if (options.pid != 0) return options.pid;
  if (target.empty()) throw Failure("name a process or a core file, as in 'unspool stack 1234'");
  if (target.find_first_not_of("0123456789") != std::string::npos) return 0;
  if (sources::core::looks_like_core(target))
    throw Failure("{0} is both a number and a file; write ./{0} for the file, or --pid {0} for the process", target);
  std::string_view digits = target;
  const uint64_t pid = target.size() <= 10 ? take_number(digits) : 0;
  if (pid == 0 || pid > INT32_MAX) throw Failure("there is no process {}", target);
  return static_cast<pid_t>(pid);
}

collect::NameFrames frame_namer(Naming& naming) {
  return [&naming](profile::Builder& builder, std::span<const binary::Origin> origins) {
    naming.name_new_frames(builder, origins);
    naming.finish(builder.profile(), origins);
  };
}

profile::ThreadStacks read_process(pid_t pid, const StackOptions& options) {
  if (!options.sysroot.empty())
    throw Failure("--sysroot is for a core file; a process's own files are found without it");
  Naming naming(options.names);
  return collect::take_thread_stacks(pid, frame_namer(naming));
}

profile::ThreadStacks read_core(const StackOptions& options) {
  if (std::error_code ignored; !options.sysroot.empty() && !std::filesystem::is_directory(options.sysroot, ignored))
    throw Failure("--sysroot '{}' is not a folder", options.sysroot);
  Naming naming(options.names, {}, options.sysroot);
  binary::FileFinder finder(options.names.debug_folders, print_warning, options.sysroot);
  return collect::read_core_stacks(sources::core::CoreBytes(options.target), {finder, options.sysroot, print_warning},
                                   frame_namer(naming));
}

}  // namespace

Action define_stack(Command command) {
  const auto options = std::make_shared<StackOptions>();
  command.text("PID|CORE", " ", options->target, "A running process, or a core file, which may be under zstd");
  command.number("-p,--pid", "PID", options->pid, 1, INT32_MAX, "A running process, even if a file has that name");
  command.choice("--format", {"text", "json"}, options->format, "How to print the stacks (default: text)");
  command.flag("--no-merge", options->no_merge, "Print a stack for each thread, even where several have the same");
  command.flag("--no-native", options->no_native, "In stacks with Python, Java or JavaScript, show only those");
  define_debug_folders(command, options->names);
  command.text("--sysroot", "DIR", options->sysroot, "For a core: also look for its binaries under this folder");
  command.examples(
      "  unspool stack 1234\n  unspool stack core\n  unspool stack --format json --sysroot image core.zst");

  return [options] {
    const pid_t pid = choose_process(*options);
    profile::ThreadStacks stacks = pid != 0 ? read_process(pid, *options) : read_core(*options);
    if (options->no_native) profile::hide_native_frames(stacks.profile);
    const auto print = options->format == "json" ? report::print_thread_json : report::print_thread_listing;
    print(stacks, !options->no_merge, stdout);
    return exit_success;
  };
}

}  // namespace unspool::cli
