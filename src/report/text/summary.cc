#include <fmt/core.h>

#include <algorithm>

#include "profile/query/events.h"
#include "profile/query/groups.h"
#include "profile/query/hot_functions.h"
#include "profile/query/hot_lines.h"
#include "profile/query/scale.h"
#include "profile/query/trust.h"
#include "profile/query/waits.h"
#include "report/formats.h"
#include "report/text/crash_summary.h"
#include "report/text/load_chart.h"
#include "report/text/lock_table.h"
#include "report/text/text_report.h"
#include "report/text/trace_summary.h"
#include "support/clock.h"
#include "support/numbers.h"
#include "support/text.h"

namespace unspool::report {
namespace {

constexpr size_t functions_shown = 15;
constexpr size_t some_functions = 10;
constexpr size_t few_functions = 5;
constexpr size_t lines_shown = 5;
constexpr size_t culprits_shown = 2;
constexpr TextReport::Columns only_total = {.main = &Tally::total, .is_alone = true};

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
  Summary(std::span<const Profile> views, const Options& options, std::FILE* out)
      : profile_(views[0]), further_(views.subspan(1)), options_(options), out_(out), report_(profile_, out) {}

  void print() {
    report_.print_heading("", profile_.run, profile_.samples);
    print_trust(profile_.run, profile_.samples);
    report_.print_notes(profile_.run);
    print_load_chart(profile_, report_);
    report_.print_base([&](const Baseline& base) { print_trust(base.run, base.samples); });
    if (profile_.run.trace) print_trace_summary(profile_, report_);
    report_.print_groups();
    if (profile_.run.trace && options_.sort.empty() && options_.top == 0) return;
    report_.print_by_group([&](Sides sides) { print_tables(sides); });
    if (!profile_.run.trace) print_further_events();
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
    } else if (event.kind != Event::Kind::cpu_time) {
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
    if (trust.unread > 0) figure(cut, {trust.unread}, all, "incomplete: frames of a runtime were not read");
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

  // Idle threads would bury the rest, so waits have a table of their own, and each table's shares are of its own kind.
  void print_tables(Sides sides) {
    const Sides all = Sides::of(profile_);
    if (!profile_.run.has_waits() || (profile_.run.main_event().is_wait() && !options_.sort.empty())) {
      print_responsible(sides);
      return print_functions(sides);
    }
    const auto select = [&](Sides some, bool waits) {
      return Selection(profile_, some, [&](const Sample& sample, const Run& run) {
        return run.events[sample.event].is_wait() == waits;
      });
    };
    report_.set_whole(all);
    if (!profile_.run.main_event().is_wait()) print_responsible(sides);
    for (const bool waits : {false, true}) {
      const Selection part = select(sides, waits);
      if (part.now.empty() && part.base.empty()) continue;
      report_.set_whole(select(all, waits).sides());
      report_.add_title(waits ? "Waits" : "On a CPU");
      waits ? print_waits(part.sides()) : print_functions(part.sides());
    }
  }

  // A function that has got slower often spends its time in malloc or the kernel, where no one function stands out. And
  // an allocation or a tracepoint always ends in the same few.
  void print_responsible(Sides sides) {
    const Event& event = profile_.run.main_event();
    const bool ends_in_system_code = event.unit == Unit::bytes || (event.kind == Event::Kind::other && has_one_leaf());
    if (options_.sort.empty() && (profile_.base || ends_in_system_code))
      print_responsible(profile_, report_, sides, profile_.base ? few_functions : some_functions);
  }

  bool has_one_leaf() {
    const std::vector<HotFunction> leaves = find_hot_functions(profile_, report_.names(), &Tally::self);
    return !leaves.empty() && leaves[0].counts.now.self > total_weight(profile_.samples) / 10 * 9 &&
           report_.names()[leaves[0].name].kind == FrameKind::kernel;
  }

  void print_responsible(const Profile& view, TextReport& report, Sides sides, size_t count) const {
    report.print_table("Module", first_rows(report, find_responsible_functions(view, report.names(), sides), count),
                       only_total, "Function, with its system code");
  }

  void print_functions(Sides sides) {
    const Measure measure = measure_of(options_);
    const size_t count = has_groups(profile_) ? few_functions : functions_shown;
    report_.print_table("Module",
                        first_rows(report_, find_hot_functions(profile_, report_.names(), measure, sides), count),
                        {.main = measure});
    if (!profile_.locations.empty() && !has_groups(profile_)) print_lines(sides);
  }

  void print_waits(Sides sides) {
    std::vector<TextReport::Row> rows;
    for (const auto& [function, cause, counts] : find_waiting_places(profile_, report_.names(), sides)) {
      if (rows.size() < row_count(has_groups(profile_) ? few_functions : some_functions))
        rows.push_back({counts, printable(cause), function});
    }
    report_.print_table("Waiting in", rows, only_total);
  }

  void print_further_events() {
    const auto is_waker = [](const Profile& view) { return view.run.main_event().is_waker(); };
    const auto wakers = std::ranges::find_if(further_, is_waker);
    if (!is_waker(profile_) && !profile_.run.main_event().is_runnable())
      print_locks(report_, find_contended_locks(profile_, wakers != further_.end() ? &*wakers : nullptr));
    for (const Profile& view : further_.first(std::min(further_.size(), events_after_summary))) {
      if (is_waker(view) || shows_crashes(view)) continue;
      const Event& event = view.run.main_event();
      TextReport report(view, out_);
      report.add_title(
          fmt::format("{}: {}", printable(event.name), amount_text(total_weight(view.samples), event.unit)));
      print_responsible(view, report, Sides::of(view), few_functions);
    }
    if (std::ranges::all_of(further_, shows_crashes)) return;
    report_.line("");
    report_.paragraph(advise_on_other_events(profile_.run));
  }

  size_t row_count(size_t usual) const { return options_.top != 0 ? options_.top : usual; }

  std::vector<TextReport::Row> first_rows(const TextReport& report, const std::vector<HotFunction>& functions,
                                          size_t usual_count) const {
    std::vector<TextReport::Row> rows;
    for (const auto& [name, counts] : functions) {
      if (rows.size() == row_count(usual_count)) break;
      rows.push_back({counts, report.module_of(name), name});
    }
    return rows;
  }

  // Only those of the hottest that have debug data: a cold line must not pass for a hot one.
  void print_lines(Sides sides) {
    const std::vector<HotLine> lines = find_hot_lines(profile_, report_.names(), &Tally::self, sides);
    std::vector<TextReport::Row> rows;
    for (const auto& [function, file, line, counts] : std::span(lines).first(std::min(lines.size(), functions_shown))) {
      if (!file.empty() && rows.size() < lines_shown) rows.push_back({counts, file_and_line(file, line), function});
    }
    report_.print_table("Line", rows, {});
  }

  const Profile& profile_;
  const std::span<const Profile> further_;
  const Options& options_;
  std::FILE* out_;
  TextReport report_;
};

}  // namespace

void print_summary(std::span<const Profile> views, std::FILE* out, const Options& options) {
  Summary(views, options, out).print();
  for (const Profile& view : views) {
    if (shows_crashes(view)) print_crashes(view, out);
  }
}

}  // namespace unspool::report
