#include <fmt/core.h>

#include <algorithm>

#include "profile/query/groups.h"
#include "profile/query/hot_functions.h"
#include "profile/query/hot_lines.h"
#include "profile/query/trust.h"
#include "report/formats.h"
#include "report/text/text_report.h"
#include "report/text/trace_summary.h"
#include "support/clock.h"
#include "support/numbers.h"
#include "support/text.h"

namespace unspool::report {
namespace {

constexpr size_t functions_shown = 15;
constexpr size_t few_functions = 5;
constexpr size_t lines_shown = 5;
constexpr size_t culprits_shown = 2;

// As in ", in libc.so.6 (12), app (3) and 2 more".
std::string name_culprits(const Trust::Doubt& doubt) {
  const std::vector<Trust::Culprit>& modules = doubt.modules;
  std::string text;
  for (size_t i = 0; i < std::min(modules.size(), culprits_shown); ++i) {
    text += fmt::format("{}{}", i == 0 ? ", in " : ", ", base_name(modules[i].path));
    if (modules.size() > 1 || modules[i].samples < doubt.samples) {
      text += fmt::format(" ({})", with_commas(modules[i].samples));
    }
  }
  if (modules.size() > culprits_shown) text += fmt::format(" and {} more", modules.size() - culprits_shown);
  return text;
}

class Summary {
 public:
  Summary(const Profile& profile, const Options& options, std::FILE* out)
      : profile_(profile), options_(options), report_(profile, out) {}

  void print() {
    report_.print_heading("", profile_.run, profile_.samples);
    print_trust(profile_.run, profile_.samples);
    report_.print_notes(profile_.run);
    report_.print_base([&](const Baseline& base) { print_trust(base.run, base.samples); });
    if (profile_.run.trace) print_trace_summary(profile_, report_);
    report_.print_groups();
    if (profile_.run.trace && options_.sort.empty() && options_.top == 0) return;
    report_.print_by_group([&](Sides sides) { print_tables(sides); });
  }

 private:
  void figure(Style style, const Trust::Doubt& doubt, uint64_t whole, std::string_view what) {
    std::string start = report_.terminal().paint(style, fmt::format("{:>6}", percent(doubt.samples, whole)));
    const std::string text = fmt::format("{} ({}){}", what, with_commas(doubt.samples), name_culprits(doubt));
    const size_t columns = report_.terminal().columns() - 8;
    for (const std::string& part : wrap_to(text, columns)) {
      report_.line(std::exchange(start, std::string(6, ' ')) + "  " + cut_to(part, columns));
    }
  }

  void explain_no_samples(const Run& run) {
    const Event& event = run.main_event();
    if (run.trace) {
      if (run.lost > 0) report_.paragraph(fmt::format("{} lost.", count_of(run.lost, "event")));
    } else if (run.lost > 0) {
      report_.paragraph(fmt::format("No samples: all {} were lost. Try a lower rate with -F.", with_commas(run.lost)));
    } else if (event.kind == Event::Kind::wait || (event.kind != Event::Kind::cpu_time && event.frequency_hz == 0)) {
      report_.paragraph("No samples: the event did not occur, or less often than its sampling period.");
    } else if (run.duration_ns < 100 * millisecond || run.duration_ns / millisecond * event.frequency_hz < 3000) {
      report_.paragraph("No samples: the target ended too soon. Try a longer run, or a higher rate with -F.");
    } else {
      report_.paragraph(
          "No samples: the target waited instead of running, and only time on a CPU was sampled. 'unspool record "
          "--off-cpu' shows where it waits.");
    }
  }

  void print_trust(const Run& run, std::span<const Sample> samples) {
    const Trust trust = measure_trust(profile_, samples);
    if (trust.samples == 0) return explain_no_samples(run);
    const uint64_t all = trust.samples;
    const Style cut = trust.complete * 100 >= all * 90 ? Style::warning : Style::bad;
    figure(trust.complete * 100 >= all * 99 ? Style::good : cut, {trust.complete}, all, "complete stacks");
    for (const auto& [ending, doubt] : trust.incomplete) {
      figure(cut, doubt, all, fmt::format("incomplete: {}", describe(ending)));
    }
    const auto if_any = [&](Style style, const Trust::Doubt& doubt, std::string_view what) {
      if (doubt.samples > 0) figure(style, doubt, all, what);
    };
    if_any(Style::faint, trust.derived, "with frames derived from code");
    if_any(Style::warning, trust.guessed, "with frames guessed by frame pointer");
    if_any(Style::warning, {trust.late}, "with outer frames read late");
    if_any(Style::bad, trust.missing_caller, "with a caller missing, where the frame pointer was not set up");
    if (run.lost > 0) {
      figure(Style::bad, {run.lost}, all + run.lost,
             run.trace ? "of events lost, so the counts are short" : "of samples lost");
    }
  }

  // A function that has got slower often spends its time in malloc or the kernel, where no one function stands out.
  void print_tables(Sides sides) {
    constexpr TextReport::Columns only_total = {.main = &Tally::total, .is_alone = true};
    FrameNames& names = report_.names();
    if (profile_.base && options_.sort.empty()) {
      report_.print_table("Module", first_rows(find_responsible_functions(profile_, names, sides), few_functions),
                          only_total, "Function, with its system code");
    }
    const Measure measure = measure_of(options_);
    const size_t count = has_groups(profile_) ? few_functions : functions_shown;
    report_.print_table("Module", first_rows(find_hot_functions(profile_, names, measure, sides), count),
                        {.main = measure});
    if (!profile_.locations.empty() && !has_groups(profile_)) print_lines();
    report_.print_table("Waiting in", first_rows(find_waiting_functions(profile_, names, sides), few_functions),
                        only_total);
  }

  std::vector<TextReport::Row> first_rows(const std::vector<HotFunction>& functions, size_t usual_count) const {
    std::vector<TextReport::Row> rows;
    for (const auto& [name, counts] : functions) {
      if (rows.size() == (options_.top != 0 ? options_.top : usual_count)) break;
      rows.push_back({counts, report_.module_of(name), name});
    }
    return rows;
  }

  // Only those of the hottest that have debug data: a cold line must not pass for a hot one.
  void print_lines() {
    const std::vector<HotLine> lines = find_hot_lines(profile_, report_.names(), &Tally::self, Sides::of(profile_));
    std::vector<TextReport::Row> rows;
    for (const auto& [function, file, line, counts] : std::span(lines).first(std::min(lines.size(), functions_shown))) {
      if (!file.empty() && rows.size() < lines_shown) rows.push_back({counts, file_and_line(file, line), function});
    }
    report_.print_table("Line", rows, {});
  }

  const Profile& profile_;
  const Options& options_;
  TextReport report_;
};

}  // namespace

void print_summary(const Profile& profile, std::FILE* out, const Options& options) {
  Summary(profile, options, out).print();
}

}  // namespace unspool::report
