#include "cli/recording.h"

#include <fmt/format.h>
#include <malloc.h>

#include <functional>
#include <utility>

#include "profile/recording_reader.h"
#include "profile/recording_writer.h"
#include "report/report.h"
#include "support/failure.h"
#include "support/text.h"

namespace unspool::cli {
namespace {

// x.db gives x.html; any other name gets .html added, so that the two never collide.
std::string page_beside(const std::string& recording) {
  return (recording.ends_with(".db") ? recording.substr(0, recording.size() - 3) : recording) + ".html";
}

}  // namespace

capture::RecordResult record_and_report(const capture::RecordOptions& options, const NameOptions& names) {
  const std::string page = page_beside(options.output);
  report::check_writable(options.output);
  report::check_writable(page);
  Naming naming(names);
  capture::RecordResult result = capture::record(options, std::bind_front(&Naming::name_new_frames, &naming));
  malloc_trim(0);
  profile::Profile profile = profile::read_recording(options.output);
  if (profile.run.trace && profile.run.trace->functions.empty()) throw Failure("{}", fmt::join(profile.run.notes, " "));
  naming.finish(profile, std::exchange(result.origins, {}), result.start_ns);
  profile::replace_names(options.output, profile);
  report::save_html(profile, page);
  report::print_summary(profile, stderr);
  fmt::print(stderr, "\nWrote {} and the flame graph {}\n", printable(options.output), printable(page));
  if (!profile.samples.empty())
    fmt::print(stderr, "'unspool report --format tree {}' shows who calls what\n", printable(options.output));
  if (names.deferred) fmt::print(stderr, "'unspool symbolize {}' attaches the names\n", printable(options.output));
  return result;
}

}  // namespace unspool::cli
