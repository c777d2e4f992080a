// A log with crash reports in it. Whatever is added, every byte of the log stays, in its order.

#include <algorithm>

#include "input.h"
#include "symbols/crash_report.h"

namespace unspool::fuzz {
namespace {

bool is_subsequence(std::string_view part, std::string_view whole) {
  for (const char letter : whole) {
    if (part.starts_with(letter)) part.remove_prefix(1);
  }
  return part.empty();
}

void check_line(std::string_view line) {
  using Texts = std::vector<std::string>;
  const std::vector<symbols::ReportedFrame> frames = symbols::find_reported_frames(line);
  size_t end = 0;
  for (const symbols::ReportedFrame& frame : frames) {
    require(end <= frame.start && frame.start < frame.end && frame.end <= line.size(), "frames are apart, in order");
    require(frame.build_id.find_first_not_of("0123456789abcdef") == std::string::npos, "a build id is in hex");
    end = frame.end;
  }
  const auto annotated = [&](const Texts& texts) {
    return annotate_line(line, frames, [&](const symbols::ReportedFrame& /*frame*/) { return texts; });
  };
  require(annotated({}) == line, "a line with nothing to add is unchanged");
  require(is_subsequence(line, annotated({"a\"b", "c"})), "text is only inserted");
}

}  // namespace

void fuzz(Input& input) {
  for (std::string_view rest = text_of(input.whole()); !rest.empty();) {
    const std::string_view line = rest.substr(0, std::min(rest.find('\n'), rest.size() - 1) + 1);
    rest.remove_prefix(line.size());
    check_line(line);
  }
}

}  // namespace unspool::fuzz
