#include "report/text/load_chart.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ctime>
#include <iomanip>
#include <sstream>
#include <utility>

#include "profile/query/time_axis.h"
#include "support/clock.h"

namespace unspool::report {
namespace {

constexpr size_t chart_rows = 8;
constexpr size_t columns_without_terminal = 80;
constexpr size_t most_columns = 130;
constexpr size_t scale_columns = 7;
constexpr size_t widest_bin = 8;
constexpr time_t minute = 60;
constexpr time_t hour = 60 * minute;
constexpr time_t day = 24 * hour;

std::tm local(time_t time) {
  std::tm parts = {};
  localtime_r(&time, &parts);
  return parts;
}

std::string clock_text(time_t time, const char* format) {
  const std::tm parts = local(time);
  std::ostringstream text;
  text << std::put_time(&parts, format);
  return text.str();
}

// With its offset from UTC, since a local time occurs twice when daylight saving ends.
std::string option_text(time_t time) {
  std::string offset = clock_text(time, "%z");
  return clock_text(time, "%FT%T") + (offset == "+0000" ? "Z" : offset.insert(3, ":"));
}

// The end has its date, and the start its zone, only if they differ.
std::string range_text(time_t from, time_t to) {
  const auto differ_in = [&](const char* format) { return clock_text(from, format) != clock_text(to, format); };
  return fmt::format("{} to {}", clock_text(from, differ_in("%Z") ? "%F %T %Z" : "%F %T"),
                     clock_text(to, differ_in("%F") ? "%F %T %Z" : "%T %Z"));
}

// The least round number, of those that halve well, that is not below `height`.
double round_up(double height) {
  const double power = std::pow(10, std::floor(std::log10(height)));
  for (const double digits : {1.0, 1.2, 1.6, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0}) {
    if (digits * power >= height) return digits * power;
  }
  return 10 * power;
}

class LoadChart {
 public:
  LoadChart(const Run& run, Load load, Peak peak, bool is_of_waits, TextReport& report)
      : report_(report),
        load_(std::move(load)),
        peak_(peak),
        is_of_waits_(is_of_waits),
        start_(static_cast<time_t>(run.start_unix_ns / second)),
        bin_seconds_(static_cast<time_t>(run.coverage.value().bin_ns / second)) {
    const size_t width = report.terminal().columns();
    const size_t room =
        std::min(width == std::string::npos ? columns_without_terminal : width, most_columns) - scale_columns - 1;
    bins_a_bar_ = (load_.size() + room - 1) / room;
    bar_columns_ = std::clamp<size_t>(room / load_.size(), 1, widest_bin);
  }

  void print() {
    report_.line("");
    report_.paragraph(fmt::format("{}, {}", is_of_waits_ ? "Threads waiting" : "CPU cores in use",
                                  range_text(start_, time_of(load_.size()))),
                      Style::bold);
    if (load_.size() == 1) return report_.paragraph(fmt::format("Mean: {}.", load_text(peak_.height)));
    const std::vector<Column> columns = make_columns();
    print_bars(columns);
    print_axis(columns);
    print_legend(columns);
    print_peak();
  }

 private:
  struct Column {
    std::optional<double> height;  // of its highest bin
    bool has_gap = false;
  };

  time_t time_of(size_t bin) const { return start_ + static_cast<time_t>(bin) * bin_seconds_; }

  std::string load_text(double height) const {
    const std::string number = three_figures(height);
    return fmt::format("{} {}{}", number, is_of_waits_ ? "thread" : "core", number == "1" ? "" : "s");
  }

  std::vector<Column> make_columns() const {
    std::vector<Column> columns;
    for (size_t first = 0; first < load_.size(); first += bins_a_bar_) {
      const auto bins = std::span(load_).subspan(first, std::min(bins_a_bar_, load_.size() - first));
      const bool has_gap = std::ranges::any_of(bins, [](const auto& height) { return !height; });
      columns.insert(columns.end(), bar_columns_, {std::ranges::max(bins), has_gap});
    }
    return columns;
  }

  void print_row(std::string_view scale, std::string row) {
    row.insert(0, fmt::format("{:>{}}", scale, scale_columns));
    report_.line(row.erase(row.find_last_not_of(' ') + 1));
  }

  // Heights are in halves of a row, and any load at all has one.
  void print_bars(std::span<const Column> columns) {
    const double top = round_up(peak_.height);
    for (size_t row = chart_rows; row-- > 0;) {
      std::string text = "|";
      for (const auto& [height, has_gap] : columns) {
        const double halves = height > 0 ? std::max(1.0, std::round(height.value_or(0) / top * 2 * chart_rows)) : 0;
        const double own = halves - static_cast<double>(2 * row);
        text += own >= 2 ? '#' : (own == 1 ? '.' : (row == 0 && height ? '_' : ' '));
      }
      print_row((row + 1) % (chart_rows / 2) == 0 ? three_figures(top * static_cast<double>(row + 1) / chart_rows) : "",
                text);
    }
  }

  size_t column_of(time_t time) const {
    return static_cast<size_t>(time - start_) * bar_columns_ / (bins_a_bar_ * static_cast<size_t>(bin_seconds_));
  }

  time_t choose_tick_step() const {
    for (const time_t step :
         {time_t{1}, time_t{2}, time_t{5}, time_t{10}, time_t{15}, time_t{30}, minute, 2 * minute, 5 * minute,
          10 * minute, 15 * minute, 30 * minute, hour, 2 * hour, 3 * hour, 6 * hour, 12 * hour}) {
      if (column_of(start_ + step) >= (step < minute ? 10 : 8)) return step;
    }
    time_t step = day;
    while (column_of(start_ + step) < 8) step += day;
    return step;
  }

  // Ticks are at round local times, and those at midnight show the date.
  void print_axis(std::span<const Column> columns) {
    std::string axis;
    for (const Column& column : columns) axis += column.has_gap ? '?' : '-';
    std::string labels;
    const time_t step = choose_tick_step();
    const time_t round_to = std::min(step, day);
    for (time_t time = start_; column_of(time) < columns.size();) {
      const time_t local_time = time + local(time).tm_gmtoff;
      if (local_time % round_to != 0) {
        time += round_to - local_time % round_to;
        continue;
      }
      const std::string label = clock_text(time, local_time % day == 0 ? "%b %d" : (step < minute ? "%T" : "%R"));
      const size_t column = column_of(time);
      const bool fits = scale_columns + 1 + column + label.size() <= report_.terminal().columns();
      if (fits && (labels.empty() || column > labels.size())) {
        labels.append(column - labels.size(), ' ').append(label);
        if (axis[column] == '-') axis[column] = '+';
      }
      time += std::max(step - day, time_t{0}) + 1;
    }
    print_row("0", '|' + axis);
    print_row("", ' ' + labels);
  }

  void print_legend(std::span<const Column> columns) {
    const auto length = [&](size_t bins) { return length_text(static_cast<double>(time_of(bins) - start_)); };
    std::string text = fmt::format("A bar is {}", length(bins_a_bar_));
    text += bins_a_bar_ > 1 ? fmt::format(", and shows its busiest {}.", length(1)) : ".";
    if (std::ranges::count(columns, 0.0, &Column::height) > 0) text += " _ is idle: an agent ran, and has no samples.";
    if (std::ranges::any_of(columns, &Column::has_gap))
      text += is_of_waits_ ? " ? is time when no agent recorded waits." : " ? is time with no agent.";
    report_.paragraph(text, Style::faint);
  }

  void print_peak() {
    const bool can_narrow = peak_.end - peak_.first < load_.size();
    const bool is_one_day = clock_text(start_, "%F") == clock_text(time_of(load_.size()) - 1, "%F");
    report_.paragraph(fmt::format("Peak: {} at {}; the median is {}.{}", load_text(peak_.height),
                                  clock_text(time_of(peak_.bin), is_one_day ? "%T" : "%F %T"),
                                  three_figures(peak_.median), can_narrow ? " To narrow the report to it:" : ""));
    if (!can_narrow) return;
    const std::string since = "  --since " + option_text(time_of(peak_.first));
    const std::string until = " --until " + option_text(time_of(peak_.end));
    report_.line(since + (since.size() + until.size() > report_.terminal().columns() ? " \\\n " : "") + until);
  }

  TextReport& report_;
  Load load_;
  Peak peak_;
  bool is_of_waits_;
  time_t start_;
  time_t bin_seconds_;
  size_t bins_a_bar_ = 1;
  size_t bar_columns_ = 1;
};

}  // namespace

void print_load_chart(const Profile& profile, TextReport& report) {
  for (const Event::Kind kind : {Event::Kind::cpu_time, Event::Kind::wait}) {
    Load load = measure_load(profile.run, profile.samples, kind);
    const std::optional<Peak> peak = find_peak(load);
    if (!peak) continue;
    tzset();
    return LoadChart(profile.run, std::move(load), *peak, kind == Event::Kind::wait, report).print();
  }
}

}  // namespace unspool::report
