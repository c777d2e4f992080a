#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <memory>

#include "cli/command.h"
#include "cli/recording.h"
#include "support/clock.h"
#include "support/failure.h"

namespace unspool::cli {
namespace {

struct Options {
  std::optional<std::string> output;
  uint64_t frequency_hz = 999;
  std::optional<uint64_t> duration_ns;
  uint64_t pid = 0;
  std::string cgroup;
  bool whole_machine = false;
  std::string engine = "auto";
  std::string unwind = "auto";
  bool off_cpu = false;
  bool stats = false;
  NameOptions names;
  std::vector<std::string> command;
};

void print_stats(const collect::RecordResult& result) {
  rusage usage = {};
  getrusage(RUSAGE_SELF, &usage);
  fmt::print(stderr, "stats: unwind_ns_per_sample {}\n",
             result.counts.unwind_ns / std::max<uint64_t>(result.counts.samples, 1));
  fmt::print(stderr, "stats: recorder_cpu_ms {}\n", now_ns(CLOCK_PROCESS_CPUTIME_ID) / millisecond);
  fmt::print(stderr, "stats: target_cpu_ms {}\n", result.target_cpu_ns / millisecond);
  fmt::print(stderr, "stats: peak_rss_kb {}\n", usage.ru_maxrss);
}

int run(const Options& options) {
  const std::array targets = {!options.command.empty(), options.pid != 0, !options.cgroup.empty(),
                              options.whole_machine};
  if (std::ranges::count(targets, true) != 1) {
    throw Failure(
        "give either a command, -p PID, --cgroup DIR or -a, as in 'unspool record -- make' or 'unspool record -p "
        "1234'");
  }
  const std::string output = recording_path(options.output);
  const collect::RecordResult result = record_and_report(
      {{options.command, static_cast<pid_t>(options.pid), options.cgroup, options.whole_machine, options.duration_ns},
       {options.engine, static_cast<uint32_t>(options.frequency_hz), options.off_cpu,
        binary::table_preference_of(options.unwind), options.unwind == "fp"}},
      output, options.names);
  if (options.stats) print_stats(result);
  return result.exit_status;
}

}  // namespace

Action define_record(Command command) {
  auto options = std::make_shared<Options>();
  command.list("COMMAND", options->command, "The command to run, after --");
  command.number("-p,--pid", "PID", options->pid, 1, INT32_MAX,
                 "Profile a running process and its descendants instead");
  command.text("--cgroup", "DIR", options->cgroup, "Profile everything in a cgroup instead");
  command.flag("-a,--all", options->whole_machine, "Profile the whole machine instead");
  command.text("-o,--output", "FILE", options->output,
               "The recording; the flame graph goes beside it (default unspool.db)");
  command.number("-F,--frequency", "HZ", options->frequency_hz, 1, 100'000,
                 "Samples per second of CPU time (default 999)");
  command.duration("-d,--duration", options->duration_ns,
                   "Stop after this long, such as 10s; a command then gets SIGTERM");
  command.choice("--engine", {"auto", "bpf", "perf", "signal"}, options->engine,
                 "How samples are taken (default auto)");
  command.choice(
      "--unwind", {"auto", "dwarf", "sframe", "fp"}, options->unwind,
      "dwarf ignores SFrame, and sframe prefers it; fp mends the kernel's frame-pointer chains (default auto)");
  command.flag("--off-cpu", options->off_cpu, "Also sample time spent blocked, under a last frame [off-cpu]");
  command.flag("--no-symbols", options->names.deferred, "Leave the names of functions to 'unspool symbolize'");
  define_debug_folders(command, options->names);
  command.flag("--stats", options->stats, "Also print what the recording cost");
  command.examples(R"(  unspool record -- g++ -O2 -c big.cc
  unspool record -o build.db -F 199 -- make -j8
  unspool record -p 1234 -d 10s --off-cpu
  unspool record --cgroup /sys/fs/cgroup/system.slice/nginx.service -d 30s)");
  return [options] { return run(*options); };
}

}  // namespace unspool::cli
