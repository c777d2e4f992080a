#include "cli/recording.h"

#include <fmt/format.h>

#include <functional>

#include "profile/recording_reader.h"
#include "report/report.h"
#include "support/failure.h"
#include "support/text.h"
#include "symbols/frame_namer.h"

namespace unspool::cli {
namespace {

// x.db gives x.html; any other name gets .html added, so that the two never collide.
std::string page_beside(const std::string& recording) {
  return (recording.ends_with(".db") ? recording.substr(0, recording.size() - 3) : recording) + ".html";
}

capture::RecordResult record_with_names(const capture::RecordOptions& options) {
  symbols::FrameNamer namer;
  return capture::record(options, std::bind_front(&symbols::FrameNamer::name_new_frames, &namer));
}

}  // namespace

capture::RecordResult record_and_report(const capture::RecordOptions& options) {
  const std::string page = page_beside(options.output);
  report::check_writable(options.output);
  report::check_writable(page);
  const capture::RecordResult result = record_with_names(options);
  const profile::Profile profile = profile::read_recording(options.output);
  if (profile.run.trace && profile.run.trace->functions.empty()) throw Failure("{}", fmt::join(profile.run.notes, " "));
  report::save_html(profile, page);
  report::print_summary(profile, stderr);
  fmt::print(stderr, "\nWrote {} and the flame graph {}\n", printable(options.output), printable(page));
  return result;
}

}  // namespace unspool::cli
