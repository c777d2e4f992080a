#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <memory>

#include "cli/command.h"
#include "cli/recording.h"
#include "support/clock.h"
#include "support/failure.h"
#include "support/text.h"

namespace unspool::cli {
namespace {

struct RecordArguments : RecordingOptions {
  std::string unwind = "auto";
  std::optional<uint32_t> frequency_hz;
  std::optional<std::string> heap;
  bool stats = false;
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

uint64_t choose_heap_interval(const RecordArguments& options) {
  constexpr uint64_t usual_interval = 128 << 10;
  const sources::SamplingOptions& sampling = options.sampling;
  if (options.heap != "sampled" && options.heap != "all")
    throw Failure("--heap={} is not known; give --heap to sample, or --heap=all", printable(options.heap.value()));
  if (const auto& command = options.target.command; command.size() > 1 && command[0] == "all")
    throw Failure("write --heap=all, with no space; a program that is named all can be given as ./all");
  if (!sampling.events.empty() || sampling.off_cpu || sampling.engine != "auto" || options.unwind != "auto" ||
      options.frequency_hz)
    throw Failure("--heap records only the allocator's calls; leave out -e, -F, --off-cpu, --engine and --unwind");
  return options.heap == "all" ? 0 : usual_interval;
}

int run(RecordArguments options) {
  const sources::TargetOptions& target = options.target;
  const std::array targets = {!target.command.empty(), !target.pids.empty(), !target.cgroup.empty(),
                              target.whole_machine};
  if (std::ranges::count(targets, true) != 1) {
    throw Failure(
        "give either a command, -p PID, --cgroup DIR or -a, as in 'unspool record -- make' or 'unspool record -p "
        "1234'");
  }
  if (options.sampling.period != 0 && (options.sampling.events.empty() || options.frequency_hz))
    throw Failure("-c is for the events of -e, in place of -F");
  if (options.heap) options.sampling.heap_interval = choose_heap_interval(options);
  options.sampling.frequency_hz = options.frequency_hz.value_or(999);
  options.sampling.has_chosen_frequency = options.frequency_hz.has_value();
  options.sampling.tables = binary::table_preference_of(options.unwind);
  options.sampling.by_frame_pointers = options.unwind == "fp";
  const collect::RecordResult result = record_and_report(options);
  if (options.stats) print_stats(result);
  return result.exit_status;
}

}  // namespace

Action define_record(Command command) {
  auto options = std::make_shared<RecordArguments>();
  command.list("COMMAND", options->target.command, "The command to run, after --");
  command.pids("-p,--pid", options->target.pids, "Profile running processes and their descendants instead");
  command.text("--cgroup", "DIR", options->target.cgroup, "Profile everything in a cgroup instead");
  command.flag("-a,--all", options->target.whole_machine, "Profile the whole machine instead");
  define_recording_options(command, *options);
  command.number("-F,--frequency", "HZ", options->frequency_hz, 1, 100'000,
                 "Samples per second of CPU time (default 999)");
  command.repeated("-e,--event", "EVENT,...", options->sampling.events,
                   "Sample these instead of CPU time, as perf spells them; may be repeated");
  command.number("-c,--count", "N", options->sampling.period, 1, INT64_MAX,
                 "Sample every Nth occurrence of those events");
  command.flag_with_text("--heap", "all", "sampled", options->heap,
                         "Profile memory instead: a sample of the allocations, or all of them");
  command.choice("--engine", {"auto", "bpf", "perf", "signal"}, options->sampling.engine,
                 "How samples are taken (default auto)");
  command.choice(
      "--unwind", {"auto", "dwarf", "sframe", "fp"}, options->unwind,
      "dwarf ignores SFrame, and sframe prefers it; fp mends the kernel's frame-pointer chains (default auto)");
  command.flag("--off-cpu", options->sampling.off_cpu, "Also sample waits, who ends them, and time spent ready to run");
  command.flag("--no-symbols", options->names.deferred, "Leave the names of functions to 'unspool symbolize'");
  define_debug_folders(command, options->names);
  command.flag("--stats", options->stats, "Also print what the recording cost");
  command.examples(R"(  unspool record -- g++ -O2 -c big.cc
  unspool record -o build.db -F 199 -- make -j8
  unspool record -p 1234 -d 10s --off-cpu
  unspool record --heap -- ./server
  unspool record -e page-faults,syscalls:sys_enter_write -- ./app
  unspool record --cgroup /sys/fs/cgroup/system.slice/nginx.service -d 30s)");
  return [options] { return run(*options); };
}

}  // namespace unspool::cli
