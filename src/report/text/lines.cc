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
  // A function's time may all be in its calls.
  const bool is_by_total = options.sort.empty() ? !options.function.empty() : options.sort == "total";
  std::vector<HotLine> lines = find_hot_lines(profile, report.names(), is_by_total ? &Tally::total : &Tally::self);
  if (!options.function.empty()) {
    const Pattern pattern("--function", options.function);
    std::erase_if(lines, [&](const HotLine& line) { return !pattern.occurs_in(report.names()[line.function].text); });
    if (lines.empty()) {
      throw Failure("no function that matches --function '{}' has samples{}", printable(options.function),
                    is_by_total ? "; see the names in the summary" : " of its own; try --sort total");
    }
  }
  lines.resize(std::min<size_t>(lines.size(), options.top != 0 ? options.top : lines_shown));

  std::vector<TextReport::Row> rows;
  rows.reserve(lines.size());
  for (const auto& [function, file, line, counts] : lines) {
    rows.push_back(
        {counts, file.empty() ? "(" + report.module_of(function) + ")" : file_and_line(file, line), function});
  }
  report.print_preface();
  report.print_table("Line", rows);
  if (std::ranges::none_of(lines, [](const HotLine& line) { return line.file.empty(); })) return;
  report.line("");
  report.paragraph(
      "Code in (brackets) has no lines: build it with -g, or install its debug files and run 'unspool symbolize'.");
}

}  // namespace unspool::report
