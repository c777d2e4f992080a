#include "report/text/text_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "profile/query/groups.h"
#include "profile/query/runtime_frames.h"
#include "profile/query/scale.h"
#include "profile/query/trust.h"
#include "support/numbers.h"
#include "support/text.h"

namespace unspool::report {
namespace {

std::string duration(uint64_t nanoseconds) {
  const auto value = static_cast<double>(nanoseconds);
  return value < 1e9 ? fmt::format("{:.0f} ms", value / 1e6) : fmt::format("{:.2f} s", value / 1e9);
}

// As in ": 1.20 s on a CPU, 3.00 s off it". Empty if the number of samples says it all.
std::string describe_weights(const Run& run, std::span<const Sample> samples, double factor) {
  uint64_t running_ns = 0;
  uint64_t waiting_ns = 0;
  for (const Sample& sample : samples) {
    const Event::Kind kind = run.events[sample.event].kind;
    if (kind == Event::Kind::cpu_time) running_ns += sample.weight;
    if (kind == Event::Kind::wait) waiting_ns += sample.weight;
  }
  const auto unscaled = [&](uint64_t weight) { return Multiplier(1 / factor)(weight); };
  running_ns = unscaled(running_ns);
  waiting_ns = unscaled(waiting_ns);
  if (running_ns > 0 && waiting_ns > 0)
    return fmt::format(": {} on a CPU, {} off it", short_time(running_ns), short_time(waiting_ns));
  if (running_ns > 0) return fmt::format(": {} on a CPU", short_time(running_ns));
  if (waiting_ns > 0) return fmt::format(": {} off the CPU", short_time(waiting_ns));
  return common_weight(samples) == 1
             ? ""
             : ", weighted to " + weight_text(unscaled(total_weight(samples)), run.main_event().unit);
}

}  // namespace

std::string TextReport::module_of(NameId function) const { return names_.origin_of(function); }

void TextReport::line(const std::string& text) { put(out_, text + '\n'); }

void TextReport::paragraph(std::string_view text, std::optional<Style> style) {
  for (const std::string& part : wrap_to(text, terminal_.columns())) line(style ? terminal_.paint(*style, part) : part);
}

void TextReport::title(std::string_view text) {
  line('\n' + terminal_.paint(Style::bold, cut_to(text, terminal_.columns())));
}

void TextReport::print_heading(std::string_view role, const Run& run, std::span<const Sample> samples, double factor) {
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
  paragraph(text + describe_weights(run, samples, factor));
}

void TextReport::print_notes(const Run& run) {
  for (const std::string& note : run.notes) paragraph("Note: " + printable(note));
}

void TextReport::print_shortfall(const Run& run, std::span<const Sample> samples) {
  uint64_t incomplete = 0;
  for (const Sample& sample : samples) incomplete += sample.ending != Ending::complete ? sample.count : 0;
  if (has_runtime_frames(profile_)) incomplete += measure_trust(profile_, samples).unread;
  if (incomplete == 0 && run.lost == 0) return;
  paragraph(
      fmt::format("Incomplete: {}. Lost: {}. The summary says more.", with_commas(incomplete), with_commas(run.lost)));
}

void TextReport::explain_changes() {
  const Sides sides = Sides::of(profile_);
  const Counts all = {{total_weight(sides.now)}, {total_weight(sides.base)}};
  const std::string change = share_columns_.change_text(all, &Tally::self);
  line("");
  paragraph(
      fmt::format("{} A ~ marks a change that is within sampling noise.",
                  profile_.base.value().comparison == Comparison::shares
                      ? "Changes are of shares, in points."
                      : fmt::format("Changes are of {}: {} in all.",
                                    compares_rates(profile_) ? "rates, over this profile's time and hosts" : "amounts",
                                    change.empty() ? "none" : change)));
}

void TextReport::print_preface() {
  print_heading("", profile_.run, profile_.samples);
  print_shortfall(profile_.run, profile_.samples);
  print_notes(profile_.run);
  print_base([&](const Baseline& base) { print_shortfall(base.run, base.samples); });
}

std::vector<Measure> TextReport::measures_in(Columns columns) const {
  constexpr size_t room_for_names = 36;
  if (columns.is_alone || terminal_.columns() < 2 * share_columns_.heading(columns.main).size() + room_for_names)
    return {columns.main};
  return {columns.first, columns.first == &Tally::self ? &Tally::total : &Tally::self};
}

std::string TextReport::heading(Columns columns) const {
  std::string text;
  for (const Measure measure : measures_in(columns)) text += share_columns_.heading(measure);
  return text;
}

std::string TextReport::cells(const Counts& counts, Columns columns) const {
  std::string text;
  for (const Measure measure : measures_in(columns)) text += share_columns_.cells(counts, measure);
  return text;
}

void TextReport::print_groups() {
  constexpr size_t most_listed = 30;
  const std::vector<Group> groups = find_groups(profile_, names_);
  if (groups.empty()) return;
  const auto row = [&](const Counts& counts, std::string_view name) {
    line(cut_to(share_columns_.cells(counts, &Tally::total).append(name), terminal_.columns()));
  };
  title(fmt::format("{}By {}", share_columns_.heading(&Tally::total), printable(profile_.grouped_by)));
  Counts others;
  for (size_t i = 0; i < groups.size(); ++i) {
    if (i < most_listed) row(groups[i].counts, names_[groups[i].name].text);
    if (i >= most_listed) others += groups[i].counts;
  }
  if (groups.size() > most_listed) row(others, fmt::format("({} more)", with_commas(groups.size() - most_listed)));
}

void TextReport::print_by_group(const std::function<void(Sides)>& print) {
  constexpr size_t most_shown = 10;
  const std::vector<Group> groups = find_groups(profile_, names_);
  if (groups.empty()) return print(Sides::of(profile_));
  for (const Group& group : std::span(groups).first(std::min(groups.size(), most_shown))) {
    pending_title_ = "In " + names_[group.name].text;
    print(select_group(profile_, names_, group.name).sides());
  }
  pending_title_.clear();
}

void TextReport::print_table(std::string_view where_heading, std::span<const Row> rows, Columns columns,
                             std::string_view function_heading) {
  if (rows.empty()) return;
  const std::string figures = heading(columns);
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
  if (pending_title_.empty()) line("");
  if (!pending_title_.empty()) title(std::exchange(pending_title_, ""));
  line(terminal_.paint(Style::bold,
                       figures + padded(where_heading) + cut_to(function_heading, room - where_columns - 2)));
  for (const Row& row : rows) {
    line(cells(row.counts, columns) + terminal_.paint(Style::faint, padded(row.where)) +
         shorten_name(names_[row.function].text, room - where_columns - 2));
  }
}

}  // namespace unspool::report
