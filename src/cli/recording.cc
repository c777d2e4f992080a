#include "cli/recording.h"

#include <fmt/format.h>
#include <malloc.h>
#include <sys/stat.h>

#include <unistd.h>
#include <algorithm>
#include <filesystem>
#include <functional>
#include <utility>

#include "cli/annotating.h"
#include "profile/query/events.h"
#include "report/report.h"
#include "store/recording/recording_reader.h"
#include "store/recording/recording_writer.h"
#include "store/recording/schema.h"
#include "store/sqlite/sqlite_header.h"
#include "support/clock.h"
#include "support/failure.h"
#include "support/path_claim.h"
#include "support/text.h"

namespace unspool::cli {
namespace {

bool is_recording_or_empty(const std::string& path) {
  const store::SqliteHeader header(path);
  return header.is_empty() || (header.is_sqlite() && header.application_id() == store::schema::application_id);
}

bool exists(const std::string& path) {
  struct stat status = {};
  return lstat(path.c_str(), &status) == 0;
}

// x.db gives x.html; any other name gets .html added, so that the two never collide. The user has not named the page,
// so it replaces only an earlier one. The choices after x.html are x-1.html, x-2.html and so on.
struct PagePath {
  explicit PagePath(const std::string& recording) {
    const std::string stem = recording.ends_with(".db") ? recording.substr(0, recording.size() - 3) : recording;
    chosen = usual = stem + ".html";
    for (int number = 1; exists(chosen) && !report::is_replaceable_page(chosen); ++number)
      chosen = fmt::format("{}-{}.html", stem, number);
  }

  std::string usual;
  std::string chosen;
};

// Samples of CPU time say little of a target that has mostly waited.
bool has_mostly_waited(const collect::RecordOptions& options, const collect::RecordResult& result,
                       const profile::Run& run) {
  if (run.main_event().kind != profile::Event::Kind::cpu_time || options.sampling.off_cpu ||
      (options.target.command.empty() && options.target.pids.empty()))
    return false;
  const uint64_t sampled_ns = (result.counts.samples + run.lost) * run.main_event().period;
  return run.duration_ns >= 500 * millisecond && std::max(sampled_ns, result.target_cpu_ns) < run.duration_ns / 10;
}

std::string default_path() {
  const std::string path = "unspool.db";
  if (std::error_code ignored; std::filesystem::is_regular_file(path, ignored) && !is_recording_or_empty(path))
    throw Failure("'{}' is not a recording, and is left alone; choose a path with -o", path);
  return path;
}

}  // namespace

void define_recording_options(Command& command, RecordingOptions& options) {
  command.text("-o,--output", "FILE", options.output,
               "The recording; the flame graph goes beside it (default unspool.db)");
  command.duration("-d,--duration", options.target.duration_ns,
                   "Stop after this long, such as 10s; a command then gets SIGTERM");
}

collect::RecordResult record_and_report(const RecordingOptions& options) {
  const std::string output = options.output ? *options.output : default_path();
  report::check_writable(output);
  report::check_writable(PagePath(output).chosen);
  const PathClaim claim(output, "choose another path with -o");
  Naming naming(options.names);
  // Later, this would keep the collector from opening the files of a short-lived container in time.
  const bool has_kernel_frames =
      options.sampling.frequency_hz != 0 && options.sampling.engine != "signal" && !options.sampling.heap_interval;
  if (has_kernel_frames && geteuid() == 0) naming.read_kernel_symbols();
  collect::RecordResult result;
  {
    store::RecordingWriter writer(output);
    result = collect::record(options, writer, std::bind_front(&Naming::name_new_frames, &naming));
  }
  malloc_trim(0);
  for (const binary::Origin& origin : result.origins) {
    if (origin.binary) origin.binary->file().release_pages();  // before debug data takes their place
  }
  profile::Profile profile = std::move(result.profile);
  store::read_samples_of(output, profile);
  if (profile.run.trace && profile.run.trace->functions.empty()) throw Failure("{}", fmt::join(profile.run.notes, " "));
  const report::Options page_options = {
      .list_code =
          make_code_lister({.debug_folders = options.names.debug_folders, .is_for_page = true}, result.origins)};
  naming.finish(profile, std::exchange(result.origins, {}), result.start_ns);
  store::replace_names(output, profile);
  std::vector<profile::Profile> views =
      profile::make_views({std::move(profile), output}, std::nullopt, report::view_for("html"));
  const PagePath page(output);  // only now, as the command may have made a file there
  report::write_report(views, "html", options.names.deferred ? report::Options() : page_options, page.chosen,
                       Readers::owner);
  report::print_summary(views, stderr);
  profile = std::move(views[0]);
  fmt::print(stderr, "\nWrote {} and the flame graph {}\n", printable(output), printable(page.chosen));
  if (page.chosen != page.usual)
    fmt::print(stderr, "{} is left alone: it is not a page of unspool's that can be replaced\n", printable(page.usual));
  if (!profile.samples.empty() && has_mostly_waited(options, result, profile.run))
    fmt::print(stderr, "The target was on a CPU for under a tenth of the time; --off-cpu shows where it waits\n");
  if (!profile.samples.empty())
    fmt::print(stderr, "'unspool report --format tree {}' shows who calls what\n", printable(output));
  if (options.names.deferred) fmt::print(stderr, "'unspool symbolize {}' attaches the names\n", printable(output));
  return result;
}

}  // namespace unspool::cli
