#include <algorithm>

#include "profile/query/hot_lines.h"
#include "profile/query/pattern.h"
#include "report/formats.h"
#include "report/text/text_report.h"
#include "support/failure.h"
#include "support/text.h"

namespace unspool::report {

void print_lines(const Profile& profile, std::FILE* out, const Options& options) {
  constexpr size_t lines_shown = 30;
  TextReport report(profile, out);
  const bool is_named = !options.function.empty();
  // A function's time may all be in its calls.
  const Measure measure = is_named && options.sort.empty() ? &Tally::total : measure_of(options);
  const std::vector<bool> is_wanted =
      is_named ? match_functions("--function", options.function, profile, report.names()) : std::vector<bool>();
  const auto find_lines = [&](Sides sides) {
    std::vector<HotLine> lines = find_hot_lines(profile, report.names(), measure, sides);
    if (is_named) std::erase_if(lines, [&](const HotLine& line) { return !is_wanted[line.function]; });
    lines.resize(std::min<size_t>(lines.size(), options.top != 0 ? options.top : lines_shown));
    return lines;
  };
  if (is_named && find_lines(Sides::of(profile)).empty()) {
    throw Failure("no function that matches --function '{}' has samples{}", printable(options.function),
                  measure == &Tally::total ? "; see the names in the summary" : " of its own; try --sort total");
  }

  report.print_preface();
  report.print_groups();
  bool lacks_lines = false;
  report.print_by_group([&](Sides sides) {
    std::vector<TextReport::Row> rows;
    for (const auto& [function, file, line, counts] : find_lines(sides)) {
      rows.push_back(
          {counts, file.empty() ? "(" + report.module_of(function) + ")" : file_and_line(file, line), function});
      const FrameKind kind = report.names()[function].kind;
      lacks_lines |= file.empty() && (kind == FrameKind::native || kind == FrameKind::kernel);
    }
    report.print_table("Line", rows, {.main = measure});
  });
  if (!lacks_lines) return;
  report.line("");
  report.paragraph(
      "Code in (brackets) has no lines: build it with -g, or install its debug files and run 'unspool symbolize'.");
}

}  // namespace unspool::report
