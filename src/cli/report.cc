#include "report/report.h"

#include <unistd.h>

#include <memory>
#include <string>

#include "cli/command.h"
#include "cli/input.h"
#include "profile/query/baseline.h"
#include "profile/query/events.h"
#include "profile/query/filter.h"
#include "store/fleet/totals.h"
#include "support/failure.h"

namespace unspool::cli {
namespace {

struct Options {
  InputOptions input;
  std::optional<std::string> base;
  QueryOptions base_query;
  std::string format = "summary";
  std::string output;
  report::Options report;
  profile::Filter filter;
  bool no_inline = false;
};

profile::Profile open_filtered(const InputOptions& input, const Options& options, bool will_show_notes,
                               const std::string& usual_event = "") {
  profile::Profile profile = open_profile(input, will_show_notes);
  if (profile.run.engine == store::engine_name &&
      (options.filter.from_ns || options.filter.to_ns || options.filter.pid != 0)) {
    throw Failure("--from, --to and --pid are for a recording; in a store, choose with --since, --until and --where");
  }
  const size_t known_notes = profile.run.notes.size();
  profile::select_events(profile, input.event, input.path, usual_event);
  if (!will_show_notes) print_notes(std::span(profile.run.notes).subspan(known_notes));
  profile::apply_filter(profile, options.filter, input.path);
  if (options.no_inline) profile::drop_inlined_calls(profile);
  return profile;
}

void define_filters(Command& command, profile::Filter& filter) {
  command.number("-p,--pid", "PID", filter.pid, 1, UINT32_MAX, "Only the samples of this process");
  command.text("--thread", "TID|REGEX", filter.thread, "Only those of this thread, or of threads with such a name");
  command.moment("--from", filter.from_ns, "Only those from this long after the start, such as 1.5s");
  command.moment("--to", filter.to_ns, "Only those before this long after the start");
  command.text("--match", "REGEX", filter.match, "Only those with such a function in their stack");
  command.text("--exclude", "REGEX", filter.exclude, "Only those with no such function in their stack");
  command.flag("--on-cpu", filter.on_cpu, "Only those of running threads");
  command.flag("--off-cpu", filter.off_cpu, "Only those of blocked threads");
}

int run(const Options& options) {
  const bool has_base = options.base || options.base_query.is_given();
  report::check_options(options.format, options.report, has_base);
  profile::check_filter(options.filter);
  InputOptions base = options.input;
  base.path = options.base.value_or(options.input.path);
  base.query = with_defaults(options.base_query, options.input.query);
  require_other_file(options.input, options.output);
  if (has_base) require_other_file(base, options.output);
  const bool to_standard_output = report::is_standard_output(options.output);
  if (!to_standard_output) report::check_writable(options.output);

  const bool shows_notes = options.format == "summary" && to_standard_output && isatty(STDOUT_FILENO) != 0;
  profile::Profile profile = open_filtered(options.input, options, shows_notes);
  if (has_base) {
    profile::Profile other = open_filtered(base, options, shows_notes, profile.run.main_event().name);
    if (other.run.trace.has_value() != profile.run.trace.has_value()) {
      throw Failure(
          "cannot compare the calls of a trace with samples of time; give --base a recording of the same kind");
    }
    profile::set_baseline(profile, std::move(other));
  }
  report::write_report(profile, options.format, options.report, options.output);
  return exit_success;
}

}  // namespace

Action define_report(Command command) {
  const auto options = std::make_shared<Options>();
  command.text(
      "FILE", " ", options->input.path,
      "A recording, a perf.data, an agent's store or a ClickHouse URL; - is standard input (default: unspool.db)");
  command.choice("--format", report::format_names(), options->format, "What to write (default: summary)");
  command.text("-o,--output", "OUT", options->output, "Write to this file instead of standard output");
  command.text("--base", "OTHER", options->base, "Show the difference from this other file or URL");
  command.choice("--sort", {"self", "total"}, options->report.sort, "For summary, callers and lines: what is hottest");
  command.number("--top", "N", options->report.top, 1, UINT32_MAX, "For summary, callers and lines: how many to show");
  command.text("--function", "REGEX", options->report.function, "For callers and lines: the functions to show");
  command.text("--binary", "NAME|BUILD-ID", options->report.binary, "For llvm-sample: the program or library");
  command.flag("--no-inline", options->no_inline, "Count an inlined call as part of its caller");
  define_filters(command, options->filter);
  command.text("--event", "NAME", options->input.event, "The event to show (default: the first that has samples)");
  define_query_options(command, options->input.query);
  define_query_options(command, options->base_query, "base-");
  define_perf_data_options(command, options->input);
  command.examples(R"(  unspool report                                 the hottest functions in unspool.db
  unspool report perf.data                       the same for what perf recorded
  unspool report --format tree --thread worker   where those threads spend their time
  unspool report --format callers --function cpy who calls memcpy and the like
  unspool report --base old.db new.db            what has changed
  unspool report --format html -o a.html a.db    a flame graph of a.db
  unspool report --format folded | grep read     the stacks that mention read
  unspool report --format json                   counts of complete and lost samples
  unspool report URL --since 1h --where service=shop --where version=2 --base-where version=1)");
  return [options] { return run(*options); };
}

}  // namespace unspool::cli
