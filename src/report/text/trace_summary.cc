#include "report/text/trace_summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "profile/query/calls.h"
#include "report/text/breakdown_printer.h"
#include "support/numbers.h"
#include "support/text.h"

namespace unspool::report {
namespace {

constexpr size_t histograms_shown = 3;
constexpr size_t callers_shown = 8;
constexpr size_t slowest_shown = 5;
constexpr size_t frames_shown = 16;
constexpr double least_share_of_one = 0.05;
constexpr double least_share_of_all = 0.02;

class TraceSummary {
 public:
  TraceSummary(const Profile& profile, TextReport& report)
      : profile_(profile),
        trace_(profile.run.trace.value()),
        report_(report),
        percentiles_(find_percentiles(profile)),
        order_(trace_.functions.size()) {
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::sort(order_, std::greater(),
                      [&](uint32_t id) { return std::tuple(function(id).total_ns, function(id).calls, ~id); });
  }

  void print() {
    print_functions("Function");
    if (profile_.base && profile_.base->run.trace) {
      const Profile base = {.run = profile_.base->run};
      TraceSummary(base, report_).print_functions("Function in the base");
    }
    print_caveats();
    for (size_t i = 0; i < std::min(order_.size(), histograms_shown); ++i) print_histogram(function(order_[i]));
    std::vector<Caller> callers = find_callers(profile_, names_);
    print_callers(callers, "count");
    std::ranges::sort(callers, std::greater(),
                      [](const Caller& caller) { return std::tie(caller.total_ns, caller.calls, caller.name); });
    if (callers.size() > 1 && callers[0].total_ns > 0) print_callers(callers, "time");
    print_slowest();
    for (size_t i = 0; i < std::min(order_.size(), histograms_shown); ++i) print_sum_of_slow_calls(order_[i]);
    print_other_events();
  }

 private:
  const TracedFunction& function(uint32_t id) const { return trace_.functions[id]; }

  void line_ending_in(const std::string& start, std::string_view name) {
    report_.line(start + shorten_name(printable(name), std::max(terminal_.columns(), start.size() + 8) - start.size()));
  }

  void print_functions(const char* title) {
    constexpr std::string_view columns = "{:>10} {:>9} {:>9} {:>9} {:>9} {:>9}  ";
    report_.title(fmt::format(columns, "Calls", "p50", "p90", "p99", "Max", "Total") + title);
    for (const uint32_t id : order_) {
      const TracedFunction& traced = function(id);
      const auto time = [&](uint64_t nanoseconds) { return traced.returned > 0 ? short_time(nanoseconds) : "-"; };
      const auto& [p50, p90, p99] = percentiles_[id];
      line_ending_in(fmt::format(columns, with_commas(traced.calls), time(p50), time(p90), time(p99),
                                 time(traced.longest_ns), time(traced.total_ns)),
                     traced.name);
    }
  }

  void print_caveats() {
    report_.line("");
    const TracedFunction* swamped = nullptr;
    for (const uint32_t id : order_) {
      const TracedFunction& traced = function(id);
      const std::string name = shorten_name(printable(traced.name), 60);
      if (traced.calls > traced.returned && trace_.has_times) {
        report_.paragraph(fmt::format("{} of {} not returned: left by a throw, a panic or a longjmp, "
                                      "not seen after a tail call, or still running at the end.",
                                      count_of(traced.calls - traced.returned, "call"), name),
                          Style::warning);
      }
      if (traced.left_by_tail_call > 0) {
        report_.paragraph(
            fmt::format("{} of {} ended in a tail call that could not be followed; the callee's time is left out.",
                        count_of(traced.left_by_tail_call, "call"), name),
            Style::warning);
      }
      if (swamped == nullptr && traced.returned > 0 && percentiles_[id].p50_ns < 4 * trace_.overhead_ns)
        swamped = &traced;
    }
    report_.paragraph(fmt::format("The overhead is about {} per call, and part of it is in these times.",
                                  short_time(trace_.overhead_ns)),
                      Style::faint);
    if (swamped != nullptr) {
      report_.paragraph(
          fmt::format("Warning: that is large beside the time of most calls of {}. Trust their count, and the "
                      "times of slow ones; 'unspool record' shows where quick ones spend theirs.",
                      shorten_name(printable(swamped->name), 60)),
          Style::warning);
    }
  }

  void print_histogram(const TracedFunction& traced) {
    constexpr uint64_t longest_bar = 40;
    const std::vector<HistogramBar> bars = make_histogram(traced, 1);
    if (bars.empty()) return;
    report_.title("Times of " + printable(traced.name));
    const uint64_t most = std::max<uint64_t>(std::ranges::max(bars, {}, &HistogramBar::calls).calls, 1);
    for (const auto& [from_ns, below_ns, calls] : bars) {
      const std::string bar(std::min(longest_bar, (calls * longest_bar + most - 1) / most), '#');
      report_.line(fmt::format("{:>9} to {:>9} {:>11}{}{}", short_time(from_ns), short_time(below_ns),
                               with_commas(calls), calls > 0 ? "  " : "", bar));
    }
  }

  void print_callers(std::span<const Caller> callers, std::string_view measure) {
    if (callers.empty()) return;
    report_.title(fmt::format("Callers{} by {}", trace_.slower_than_ns > 0 ? " of the slow calls" : "", measure));
    for (const Caller& caller : callers.first(std::min(callers.size(), callers_shown))) {
      const std::string callee = order_.size() > 1 ? " > " + function(caller.function).name : "";
      line_ending_in(fmt::format("{:>10} {:>9}  ", with_commas(caller.calls),
                                 caller.total_ns > 0 ? short_time(caller.total_ns) : "-"),
                     caller.name + callee);
    }
    if (callers.size() > callers_shown)
      report_.line(fmt::format("{:22}and {} more", "", with_commas(callers.size() - callers_shown)));
  }

  void print_slowest() {
    const std::vector<Call> slowest = find_slowest_calls(profile_, slowest_shown);
    if (!slowest.empty()) report_.title("Slowest calls");
    StackId last_stack = no_id;
    for (const Call& call : slowest) {
      const Sample& sample = *call.sample;
      const Thread& thread = profile_.threads[sample.thread];
      const std::string off_cpu =
          call.off_cpu_ns ? fmt::format(", {} of it off the CPU", short_time(*call.off_cpu_ns)) : "";
      report_.line(terminal_.paint(Style::bold, fmt::format("{:>10}", short_time(call.duration_ns.value_or(0)))) +
                   fmt::format("{}, at {:.3f} s in thread {} ({})", off_cpu, static_cast<double>(sample.time_ns) / 1e9,
                               thread.tid, printable(thread.name)));
      print_values(call);
      if (std::exchange(last_stack, sample.stack) == sample.stack) {
        report_.line(terminal_.paint(Style::faint, "            the same stack"));
      } else {
        print_stack(sample);
      }
      if (profile_.within_calls) print_breakdown(report_, breakdowns_.of({&call, 1}), least_share_of_one);
    }
  }

  void print_values(const Call& call) {
    std::vector<std::string> texts;
    for (const auto& [name, value] : find_values(profile_, call)) {
      // Writing a register's lower half clears the upper, so a negative int looks like this without its type.
      const bool may_be_negative = value > UINT32_MAX - (1 << 24) && value <= UINT32_MAX;
      const std::string other = may_be_negative      ? fmt::format(" ({} as s32)", static_cast<int32_t>(value))
                                : value > UINT32_MAX ? fmt::format(" ({:#x})", value)
                                                     : "";
      texts.push_back(fmt::format("{}={}{}", name, value, other));
    }
    if (!texts.empty()) report_.line(fmt::format("{:12}{}", "", fmt::join(texts, ", ")));
  }

  void print_sum_of_slow_calls(uint32_t id) {
    const std::vector<Call> calls = profile_.within_calls ? find_outermost_calls(profile_, id) : std::vector<Call>();
    if (calls.size() < 2) return;
    const CallBreakdown sum = breakdowns_.of(calls);
    report_.title(fmt::format("{} in {} of {}", short_time(sum.duration_ns), count_of(calls.size(), "slow call"),
                              printable(function(id).name)));
    print_breakdown(report_, sum, least_share_of_all);
  }

  void print_other_events() {
    std::vector<std::string> options;
    for (const EventTotal& total : profile_.run.recorded) {
      if (total.event.kind != Event::Kind::call && !total.event.is_crash())
        options.push_back("--event " + printable(total.event.name));
    }
    if (options.empty()) return;
    report_.line("");
    report_.paragraph(
        fmt::format("With {}, any report shows the samples within the slow calls.", fmt::join(options, " or ")),
        Style::faint);
  }

  void print_stack(const Sample& sample) {
    const std::string margin(12, ' ');
    const std::vector<std::string> stack = names_of_stack(profile_, sample.stack, names_);
    for (size_t i = 0; i < std::min(stack.size(), frames_shown); ++i) line_ending_in(margin, stack[i]);
    if (stack.size() > frames_shown) report_.line(fmt::format("{}and {} more", margin, stack.size() - frames_shown));
    if (sample.ending != Ending::complete) report_.line(margin + names_[names_.of_ending(sample.ending)].text);
  }

  const Profile& profile_;
  const Trace& trace_;
  TextReport& report_;
  const Terminal& terminal_ = report_.terminal();
  FrameNames& names_ = report_.names();
  CallBreakdowns breakdowns_{profile_, names_};
  std::vector<Percentiles> percentiles_;
  std::vector<uint32_t> order_;  // of the functions, by falling total time
};

}  // namespace

void print_trace_summary(const Profile& profile, TextReport& report) { TraceSummary(profile, report).print(); }

}  // namespace unspool::report
