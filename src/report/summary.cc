#include <fmt/core.h>

#include <algorithm>

#include "report/hot_functions.h"
#include "report/numbers.h"
#include "report/output.h"
#include "report/report.h"
#include "report/terminal.h"
#include "report/trace_summary.h"
#include "report/trust.h"
#include "support/text.h"

namespace unspool::report {
namespace {

constexpr size_t functions_shown = 15;

std::string duration(uint64_t nanoseconds) {
  const auto value = static_cast<double>(nanoseconds);
  return value < 1e9 ? fmt::format("{:.0f} ms", value / 1e6) : fmt::format("{:.2f} s", value / 1e9);
}

class Summary {
 public:
  Summary(const profile::Profile& profile, std::FILE* out)
      : profile_(profile), run_(profile.run), out_(out), terminal_(out), trust_(measure_trust(profile)) {}

  void print() {
    print_heading();
    if (!profile_.samples.empty()) {
      print_trust();
    } else if (run_.trace) {
      if (run_.lost > 0) paragraph(fmt::format("{} lost.", count_of(run_.lost, "event")));
    } else if (run_.lost > 0) {
      paragraph(fmt::format("No samples: all {} were lost. Try a lower rate with -F.", with_commas(run_.lost)));
    } else {
      paragraph(
          "No samples: the target ended too soon, or waited instead of running. Only time on a CPU is sampled. Try a "
          "longer run, or a higher rate with -F.");
    }
    for (const std::string& note : run_.notes) paragraph("Note: " + printable(note));
    if (run_.trace) return print_trace_summary(profile_, out_);
    print_functions();
  }

 private:
  void line(const std::string& text) { put(out_, text + '\n'); }

  void paragraph(std::string_view text) {
    for (const std::string& part : wrap_to(text, terminal_.columns())) line(part);
  }

  void print_heading() {
    if (!run_.target.empty()) line(terminal_.paint(Style::bold, cut_to(printable(run_.target), terminal_.columns())));
    uint64_t calls = 0;
    for (size_t id = 0; run_.trace && id < run_.trace->functions.size(); ++id) calls += run_.trace->functions[id].calls;
    std::string text =
        fmt::format("{} in {}", run_.trace ? count_of(calls, "call") : count_of(trust_.samples, "sample"),
                    duration(run_.duration_ns));
    if (run_.frequency_hz > 0) text += fmt::format(" at {} Hz", run_.frequency_hz);
    if (!run_.event.empty()) text += fmt::format(" ({})", printable(run_.event));
    if (run_.trace && run_.trace->slower_than_ns > 0) {
      text += fmt::format(", {} slower than {}", with_commas(trust_.samples), short_time(run_.trace->slower_than_ns));
    }
    paragraph(text);
  }

  void figure(Style style, uint64_t part, uint64_t whole, std::string_view what) {
    const std::string text = cut_to(fmt::format("{} ({})", what, with_commas(part)), terminal_.columns() - 8);
    line(terminal_.paint(style, fmt::format("{:>6}", percent(part, whole))) + "  " + text);
  }

  void print_trust() {
    const uint64_t all = trust_.samples;
    const Style doubt = trust_.complete * 100 >= all * 90 ? Style::warning : Style::bad;
    figure(trust_.complete * 100 >= all * 99 ? Style::good : doubt, trust_.complete, all, "complete stacks");
    for (const auto& [ending, samples] : trust_.incomplete) {
      figure(doubt, samples, all, fmt::format("incomplete: {}", describe(ending)));
    }
    if (trust_.derived > 0) figure(Style::faint, trust_.derived, all, "with frames derived from code");
    if (trust_.guessed > 0) figure(Style::warning, trust_.guessed, all, "with frames guessed by frame pointer");
    if (trust_.late > 0) figure(Style::warning, trust_.late, all, "with outer frames read late");
    if (trust_.missing_caller > 0)
      figure(Style::bad, trust_.missing_caller, all, "with a caller missing, where the frame pointer was not set up");
    if (run_.lost > 0)
      figure(Style::bad, run_.lost, all + run_.lost,
             run_.trace ? "of events lost, so the counts are short" : "of samples lost");
  }

  void print_functions() {
    Labels labels(profile_);
    std::vector<HotFunction> functions = find_hot_functions(profile_, labels);
    std::erase_if(functions, [](const HotFunction& function) { return function.self == 0; });
    functions.resize(std::min(functions.size(), functions_shown));
    if (functions.empty()) return;

    const auto module_of = [&](const HotFunction& function) {
      const std::string& path = profile_.modules[labels[function.label].module].path;
      return cut_to(printable(base_name(path)), terminal_.columns() / 4);
    };
    size_t module_columns = columns_of("Module");
    for (const HotFunction& function : functions) {
      module_columns = std::max(module_columns, columns_of(module_of(function)));
    }
    const auto padded = [&](const std::string& module) {
      return module + std::string(module_columns - columns_of(module) + 2, ' ');
    };

    const std::string heading = "  Self   Total  " + padded("Module");
    line("");
    line(terminal_.paint(Style::bold, heading + "Function"));
    for (const HotFunction& function : functions) {
      const uint64_t all = trust_.samples;
      line(fmt::format("{:>6}  {:>6}  {}{}", percent(function.self, all), percent(function.total, all),
                       terminal_.paint(Style::faint, padded(module_of(function))),
                       shorten_name(labels[function.label].name, terminal_.columns() - heading.size())));
    }
  }

  const profile::Profile& profile_;
  const profile::Run& run_;
  std::FILE* out_;
  Terminal terminal_;
  Trust trust_;
};

}  // namespace

void print_summary(const profile::Profile& profile, std::FILE* out) { Summary(profile, out).print(); }

}  // namespace unspool::report
