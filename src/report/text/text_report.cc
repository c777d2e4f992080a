#include "report/text/text_report.h"

#include <fmt/core.h>

#include <algorithm>

#include "profile/query/scale.h"
#include "support/numbers.h"
#include "support/text.h"

namespace unspool::report {
namespace {

std::string duration(uint64_t nanoseconds) {
  const auto value = static_cast<double>(nanoseconds);
  return value < 1e9 ? fmt::format("{:.0f} ms", value / 1e6) : fmt::format("{:.2f} s", value / 1e9);
}

}  // namespace

std::string TextReport::module_of(NameId function) const {
  return printable(base_name(profile_.modules[names_[function].module].path));
}

void TextReport::line(const std::string& text) { put(out_, text + '\n'); }

void TextReport::paragraph(std::string_view text, std::optional<Style> style) {
  for (const std::string& part : wrap_to(text, terminal_.columns())) line(style ? terminal_.paint(*style, part) : part);
}

void TextReport::title(std::string_view text) {
  line('\n' + terminal_.paint(Style::bold, cut_to(text, terminal_.columns())));
}

void TextReport::print_heading(std::string_view role, const Run& run, std::span<const Sample> samples) {
  const std::string target = std::string(role) + printable(run.target);
  if (!target.empty()) line(terminal_.paint(Style::bold, cut_to(target, terminal_.columns())));
  const Event& event = run.main_event();
  const uint64_t sampled = count_samples(samples);
  uint64_t count = run.trace ? 0 : sampled;
  for (size_t id = 0; run.trace && id < run.trace->functions.size(); ++id) count += run.trace->functions[id].calls;
  std::string text = fmt::format("{} in {}", count_of(count, event.sample_noun()), duration(run.duration_ns));
  if (event.frequency_hz > 0) text += fmt::format(" at {} Hz", event.frequency_hz);
  if (!event.name.empty()) text += fmt::format(" ({})", printable(event.name));
  if (run.trace && run.trace->slower_than_ns > 0) {
    text += fmt::format(", {} slower than {}", with_commas(sampled), short_time(run.trace->slower_than_ns));
  }
  if (common_weight(samples) == 0) {
    text += fmt::format(", weighted to {}", weight_text(total_weight(samples), event.unit));
  }
  paragraph(text);
}

void TextReport::print_notes(const Run& run) {
  for (const std::string& note : run.notes) paragraph("Note: " + printable(note));
}

void TextReport::print_shortfall(const Run& run, std::span<const Sample> samples) {
  uint64_t incomplete = 0;
  for (const Sample& sample : samples) incomplete += sample.ending != Ending::complete ? sample.count : 0;
  if (incomplete == 0 && run.lost == 0) return;
  paragraph(
      fmt::format("Incomplete: {}. Lost: {}. The summary says more.", with_commas(incomplete), with_commas(run.lost)));
}

void TextReport::print_preface() {
  print_heading("", profile_.run, profile_.samples);
  print_shortfall(profile_.run, profile_.samples);
  print_notes(profile_.run);
  print_base([&](const Baseline& base) { print_shortfall(base.run, base.samples); });
}

void TextReport::print_table(std::string_view where_heading, std::span<const Row> rows) {
  if (rows.empty()) return;
  const std::string figures = shares_.heading(&Tally::self) + shares_.heading(&Tally::total);
  const size_t room = std::max(terminal_.columns(), figures.size() + 24) - figures.size();
  size_t where_columns = columns_of(where_heading);
  for (const Row& row : rows) where_columns = std::max(where_columns, std::min(columns_of(row.where), room * 2 / 5));

  const auto padded = [&](std::string_view where) {
    // A line number outlasts the end of its file's name.
    const size_t colon = std::min(where.rfind(':'), where.size());
    const std::string_view tail = where.size() - colon <= 6 ? where.substr(colon) : "";
    const std::string text =
        cut_to(where.substr(0, where.size() - tail.size()), where_columns - tail.size()).append(tail);
    return text + std::string(std::max(where_columns, columns_of(text)) - columns_of(text) + 2, ' ');
  };
  line("");
  line(terminal_.paint(Style::bold, figures + padded(where_heading) + "Function"));
  for (const Row& row : rows) {
    line(shares_.cells(row.counts, &Tally::self) + shares_.cells(row.counts, &Tally::total) +
         terminal_.paint(Style::faint, padded(row.where)) +
         shorten_name(names_[row.function].text, room - where_columns - 2));
  }
}

}  // namespace unspool::report
