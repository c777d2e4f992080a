#include "report/report.h"
#include "profile/query/trust.h"
#include "support/numbers.h"

#include <memory>
#include <string>

#include "cli/annotating.h"
#include "cli/command.h"
#include "cli/input.h"
#include "cli/overlap.h"
#include "profile/query/baseline.h"
#include "profile/query/rates.h"
#include "profile/query/view.h"
#include "store/fleet/totals.h"
#include "support/failure.h"
#include "support/warning.h"

namespace unspool::cli {
namespace {

struct ReportArguments {
  InputOptions input;
  std::optional<std::string> base;
  QueryOptions base_query;
  std::string format;
  std::string output;
  std::string compare;
  std::vector<std::string> source_folders;
  report::Options report;
  profile::ViewOptions view;
};

bool is_of_store(const profile::NamedProfile& input) { return input.profile.run.engine == store::engine_name; }

profile::NamedProfile open_input(const InputOptions& options, const profile::Filter& filter) {
  profile::NamedProfile input = {open_profile(options), options.path};
  if (is_of_store(input) && (filter.from_ns || filter.to_ns || !filter.pids.empty())) {
    throw Failure("--from, --to and --pid are for a recording; in a store, choose with --since, --until and --where");
  }
  return input;
}

// A store's amounts grow with the range of time and the number of hosts.
profile::Comparison choose_comparison(const std::string& wanted, const profile::NamedProfile& input,
                                      const profile::NamedProfile& base) {
  using enum profile::Comparison;
  for (const profile::Comparison comparison : {rates, amounts, shares}) {
    if (wanted == name_of(comparison)) return comparison;
  }
  if (input.profile.run.coverage && base.profile.run.coverage) return rates;
  return is_of_store(input) || is_of_store(base) ? shares : amounts;
}

// An old pod and the new one that replaced it have each run for only part of the range.
void count_only_lifetime_of_instances(profile::Profile& side, const QueryOptions& query, const QueryOptions& other) {
  if (!side.run.coverage || !has_own_instances(query, other)) return;
  profile::count_only_lifetime(side);
  side.run.notes.emplace_back("The time of its containers or pods counts from their first sample to their last.");
}

// A filter may match nothing because of what the profile lacks, such as names.
std::vector<profile::Profile> make_views_or_explain(profile::NamedProfile input,
                                                    std::optional<profile::NamedProfile> base,
                                                    const profile::ViewOptions& options) {
  const std::vector<std::string> notes = input.profile.run.notes;
  try {
    return profile::make_views(std::move(input), std::move(base), options);
  } catch (const profile::NoSampleLeft&) {
    print_notes(notes);
    throw;
  }
}

void print_notes_of_view(const profile::Profile& view) {
  print_notes(view.run.notes);
  if (!view.base) return;
  for (const std::string& note : view.base->run.notes) print_warning("Base: " + note);
}

// These formats have only names, which other tools match.
void warn_of_unmarked_guesses(const profile::Profile& view, std::string_view format) {
  if (format != "folded" && format != "speedscope") return;
  const auto warn = [&](std::span<const profile::Sample> samples, const char* whose) {
    const profile::Trust trust = profile::measure_trust(view, samples);
    if (trust.guessed.samples == 0) return;
    print_warning(fmt::format(
        "{} of {} samples have a frame that was guessed by frame pointer, so a caller may be missing or wrong. The "
        "format {} cannot mark those.",
        percent(trust.guessed.samples, trust.samples), whose, format));
  };
  warn(view.samples, "the");
  if (view.base) warn(view.base->samples, "the base's");
}

void define_filters(Command& command, profile::Filter& filter) {
  command.pids("-p,--pid", filter.pids, "Only the samples of these processes");
  command.text("--thread", "TID|REGEX", filter.thread, "Only those of this thread, or of threads with such a name");
  command.moment("--from", filter.from_ns, "Only those from this long after the start, such as 1.5s");
  command.moment("--to", filter.to_ns, "Only those before this long after the start");
  command.text("--match", "REGEX", filter.match, "Only those with such a function in their stack");
  command.text("--exclude", "REGEX", filter.exclude, "Only those with no such function in their stack");
  command.flag("--on-cpu", filter.on_cpu, "Only those of running threads");
  command.flag("--off-cpu", filter.off_cpu, "Only those of blocked threads");
}

int run(const ReportArguments& options) {
  const std::string_view format = options.format.empty() ? report::format_for(options.output) : options.format;
  const bool has_base = options.base || options.base_query.is_given();
  if (!has_base && !options.compare.empty())
    throw Failure("--compare needs something to compare with; add --base OTHER");
  report::check_options(format, options.report, has_base);
  if (!options.source_folders.empty() && format != "annotate" && !options.report.embed_source)
    throw Failure("--source-dir is for --format annotate, and for a page with --embed-source");
  report::Options shown = options.report;
  shown.list_code = make_code_lister({options.input.names.debug_folders, options.input.sysroot, options.source_folders,
                                      options.view.no_inline, format == "html"});
  profile::ViewOptions view = report::view_for(format, options.view);
  view.event = options.input.event;
  profile::check_filter(view.filter);
  InputOptions input_options = options.input;
  input_options.query.by = view.by;
  InputOptions base_options = input_options;
  base_options.path = options.base.value_or(options.input.path);
  base_options.query = with_defaults(options.base_query, input_options.query);
  require_other_file(options.input, options.output);
  if (has_base) require_other_file(base_options, options.output);
  const bool to_standard_output = report::is_standard_output(options.output);
  if (!to_standard_output) report::check_writable(options.output);

  profile::NamedProfile input = open_input(input_options, view.filter);
  std::optional<profile::NamedProfile> base;
  if (has_base) base = open_input(base_options, view.filter);
  if (base && is_of_store(input) && is_of_store(*base)) {
    if (const auto note = note_on_overlap(options.input, input.profile.run, base_options, base->profile.run))
      input.profile.run.notes.push_back(*note);
  }
  if (base) view.comparison = choose_comparison(options.compare, input, *base);
  if (base && view.comparison == profile::Comparison::rates) {
    count_only_lifetime_of_instances(input.profile, input_options.query, base_options.query);
    count_only_lifetime_of_instances(base->profile, base_options.query, input_options.query);
  }
  const std::vector<profile::Profile> views = make_views_or_explain(std::move(input), std::move(base), view);
  if (!options.compare.empty() && views[0].base.value().comparison != view.comparison) {
    throw Failure("cannot compare {0} of {1} with {0} of {2}; use --compare shares", options.compare,
                  views[0].run.main_event().name, views[0].base.value().run.main_event().name);
  }
  if (!to_standard_output || !report::shows_notes(format)) print_notes_of_view(views[0]);
  warn_of_unmarked_guesses(views[0], format);
  report::write_report(views, format, shown, options.output);
  return exit_success;
}

}  // namespace

Action define_report(Command command) {
  const auto options = std::make_shared<ReportArguments>();
  command.text(
      "FILE", " ", options->input.path,
      "A recording, a perf.data, an agent's store or a ClickHouse URL; - is standard input (default: unspool.db)");
  command.choice("--format", report::format_names(), options->format,
                 "What to write (default: by the extension of OUT, or else summary)");
  command.text("-o,--output", "OUT", options->output, "Write to this file instead of standard output");
  command.text("--base", "OTHER", options->base, "Show the difference from this other file or URL");
  command.choice("--compare", {"rates", "amounts", "shares"}, options->compare,
                 "What of it to compare (default: amounts of recordings, rates of stores)");
  command.text("--by", "GROUP", options->view.by, "Group by thread, process, module, none or a label");
  command.choice("--sort", {"self", "total"}, options->report.sort, "For tables: what is hottest");
  command.number("--top", "N", options->report.top, 1, UINT32_MAX, "For tables: how many to show");
  command.text("--function", "REGEX", options->report.function,
               "For tree, callers, lines and annotate: the functions to show");
  command.text("--binary", "NAME|BUILD-ID", options->report.binary, "For llvm-sample: the program or library");
  command.flag("--unfold", options->report.unfold, "For annotate: show cold lines and instructions too");
  command.flag("--embed-source", options->report.embed_source, "For html: include the hottest functions' source");
  command.repeated("--source-dir", "DIR", options->source_folders,
                   "Also look for source under this folder; may be repeated");
  command.flag("--no-inline", options->view.no_inline, "Count an inlined call as part of its caller");
  command.flag("--fold-kernel", options->view.folds_kernel, "Show the kernel's frames as one: their system call");
  command.flag("--no-native", options->view.no_native, "In stacks with Python, Java or JavaScript, show only those");
  define_filters(command, options->view.filter);
  command.text("--event", "NAME", options->input.event, "The event to show (default: the first that has samples)");
  define_query_options(command, options->input.query);
  define_query_options(command, options->base_query, "base-");
  define_perf_data_options(command, options->input);
  command.examples(R"(  unspool report                                 the hottest functions in unspool.db
  unspool report perf.data                       the same for what perf recorded
  unspool report --format tree --thread worker   where those threads spend their time
  unspool report --format callers --function cpy who calls memcpy and the like
  unspool report --format annotate               the lines and instructions of the hottest function
  unspool report --base old.db new.db            what has changed
  unspool report --by process                    which processes, and what each does
  unspool report -o a.html a.db                  a flame graph of a.db
  unspool report --format folded | grep read     the stacks that mention read
  unspool report --format json                   the functions, and counts of complete and lost samples
  unspool report URL --since 1h --where service=shop --where version=2 --base-where version=1)");
  return [options] { return run(*options); };
}

}  // namespace unspool::cli
