#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "profile/query/hot_functions.h"
#include "profile/query/pattern.h"
#include "report/annotate/annotation.h"
#include "report/formats.h"
#include "report/text/text_report.h"
#include "support/failure.h"
#include "support/numbers.h"
#include "support/text.h"

namespace unspool::report {
namespace {

using Kind = AnnotatedRow::Kind;

std::vector<NameId> find_hottest(const Profile& profile, FrameNames& names) {
  std::vector<OwnWeight> weights = find_own_weights(profile, names);
  std::erase_if(weights, [](const OwnWeight& weight) { return weight.alone == 0; });
  if (weights.empty()) throw Failure("there is nothing to annotate, as no sample is in a known function");
  std::ranges::sort(weights, std::greater(), &OwnWeight::alone);
  std::vector<NameId> functions(weights.size());
  std::ranges::transform(weights, functions.begin(), &OwnWeight::function);
  return functions;
}

// The function of just that name comes first.
std::vector<NameId> find_matches(const Profile& profile, FrameNames& names, const std::string& wanted) {
  const std::vector<bool> is_wanted = match_functions("--function", wanted, profile, names);
  std::vector<NameId> functions;
  for (const HotFunction& hot : find_hot_functions(profile, names, &Tally::total)) {
    const FrameKind kind = names[hot.name].kind;
    if (is_wanted[hot.name] && kind != FrameKind::marker && kind != FrameKind::wait) functions.push_back(hot.name);
  }
  if (functions.empty()) {
    throw Failure("no function that matches --function '{}' has samples; see the names in the summary",
                  printable(wanted));
  }
  const auto exact = std::ranges::find(functions, wanted, [&](NameId name) { return names[name].text; });
  if (exact != functions.end()) std::rotate(functions.begin(), exact, exact + 1);
  return functions;
}

class AnnotationPrinter {
 public:
  AnnotationPrinter(const Profile& profile, TextReport& report) : profile_(profile), report_(report) {}

  void print(const Annotation& annotation, bool names_build) {
    const Module& module = profile_.modules[annotation.module];
    std::string home = report_.module_of(annotation.function);
    if (names_build && !module.build_id.empty()) home += ", build " + printable(module.build_id);
    report_.title(fmt::format("{}Function in {}", headings_, home));
    const size_t room = std::max(report_.terminal().columns(), headings_.size() + 24) - headings_.size();
    report_.line(figures(annotation.tally) + shorten_name(report_.names()[annotation.function].text, room));
    for (const std::string& note : annotation.notes) report_.paragraph("Note: " + note, Style::warning);
    for (const AnnotatedSection& section : annotation.sections) print_section(section, annotation.tally.total);
  }

 private:
  std::string figures(const Tally& tally) const {
    if (tally.total == 0) return std::string(headings_.size(), ' ');
    return (shows_self_ ? columns_.cells({tally}, &Tally::self) : "") + columns_.cells({tally}, &Tally::total);
  }

  void print_section(const AnnotatedSection& section, uint64_t function_weight) {
    constexpr double least_bold_share = 0.1;
    const Terminal& terminal = report_.terminal();
    size_t width = section.unit.size();
    for (const AnnotatedRow& row : section.rows) width = std::max(width, row.position.size());
    const size_t margin = headings_.size() + width + 2;
    const size_t room = std::max(terminal.columns(), margin + 24) - margin;
    report_.line("");
    report_.line(terminal.paint(
        Style::bold, fmt::format("{}{:>{}}  {}", headings_, section.unit, width, shorten_title(section, room))));
    for (const AnnotatedRow& row : section.rows) {
      const char* between = row.label.empty() || row.code.empty() ? "" : "  ";
      const char* indent = row.kind == Kind::instruction ? "  " : "";
      std::string line = fmt::format("{}{:>{}}  {}", figures(row.tally), row.kind == Kind::fold ? "..." : row.position,
                                     width, cut_to(indent + row.label + between + row.code, room));
      line.erase(line.find_last_not_of(' ') + 1);
      if (row.kind == Kind::location || row.kind == Kind::fold) {
        line = terminal.paint(Style::faint, line);
      } else if (share(row.tally.total, function_weight) >= least_bold_share) {
        line = terminal.paint(Style::bold, line);
      }
      report_.line(line);
    }
  }

  // A path keeps its end.
  static std::string shorten_title(const AnnotatedSection& section, size_t columns) {
    std::string_view rest = section.title;
    while (section.unit == "Line" && columns_of(rest) + 3 > columns && rest.find('/', 1) != std::string_view::npos)
      rest.remove_prefix(rest.find('/', 1));
    return shorten_name((rest.size() < section.title.size() ? "..." : "") + std::string(rest), columns);
  }

  const Profile& profile_;
  TextReport& report_;
  const ShareColumns& columns_ = report_.share_columns();
  const bool shows_self_ = report_.terminal().columns() >= 100;  // on a narrower terminal, the code needs the room
  const std::string headings_ = (shows_self_ ? columns_.heading(&Tally::self) : "") + columns_.heading(&Tally::total);
};

}  // namespace

void print_annotations(const Profile& profile, std::FILE* out, const Options& options) {
  constexpr size_t matches_shown = 3;
  TextReport report(profile, out);
  FrameNames& names = report.names();
  const bool is_named = !options.function.empty();
  const std::vector<NameId> functions =
      is_named ? find_matches(profile, names, options.function) : find_hottest(profile, names);
  const size_t usual = is_named ? matches_shown : 1;
  const size_t shown = std::min<size_t>(functions.size(), options.top != 0 ? options.top : usual);
  const std::vector<Annotation> annotations = annotate(profile, names, std::span(functions).first(shown),
                                                       {.list_code = options.list_code, .folds = !options.unfold});

  report.print_preface();
  AnnotationPrinter printer(profile, report);
  for (const Annotation& annotation : annotations)
    printer.print(annotation, std::ranges::count(annotations, annotation.function, &Annotation::function) > 1);
  if (is_named && shown < functions.size()) {
    report.line("");
    report.paragraph(fmt::format("{} of the {} functions that match are shown; --top shows more.", with_commas(shown),
                                 with_commas(functions.size())));
  }
}

}  // namespace unspool::report
