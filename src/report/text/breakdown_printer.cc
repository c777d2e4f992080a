#include "report/text/breakdown_printer.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "support/numbers.h"

namespace unspool::report {
namespace {

using profile::CallBreakdown;

// The paths that have the same first `depth` names.
struct Bundle {
  std::vector<const CallBreakdown::Path*> paths;
  size_t depth = 0;
  uint64_t time_ns = 0;

  const std::string& name() const { return paths[0]->names[depth - 1]; }

  // By falling time.
  std::vector<Bundle> split() const {
    std::map<std::string_view, Bundle> by_name;
    for (const CallBreakdown::Path* path : paths) {
      if (path->names.size() <= depth) continue;
      Bundle& next = by_name.try_emplace(path->names[depth], Bundle{.depth = depth + 1}).first->second;
      next.paths.push_back(path);
      next.time_ns += path->time_ns;
    }
    std::vector<Bundle> bundles;
    bundles.reserve(by_name.size());
    for (auto& [name, bundle] : by_name) bundles.push_back(std::move(bundle));
    std::ranges::sort(bundles, [](const Bundle& a, const Bundle& b) {
      return std::tie(b.time_ns, a.name()) < std::tie(a.time_ns, b.name());
    });
    return bundles;
  }
};

class BreakdownPrinter {
 public:
  BreakdownPrinter(TextReport& report, uint64_t duration_ns, uint64_t least_ns)
      : report_(report), duration_ns_(duration_ns), least_ns_(least_ns) {}

  void print_state(uint64_t time_ns, std::string_view text) {
    if (is_worth_a_line(time_ns)) report_.line(start_of_line(time_ns, 0) + std::string(text));
  }

  // The lines on the first level add up to the part.
  void print_part(const CallBreakdown::Part& part, std::string_view state, std::string_view noun) {
    print_state(part.time_ns,
                fmt::format("{} ({})", state, part.samples > 0 ? count_of(part.samples, noun) : "no stacks"));
    if (part.samples == 0 || part.time_ns < least_ns_) return;
    Bundle all;
    uint64_t own_ns = part.sampled_ns;
    for (const CallBreakdown::Path& path : part.paths) all.paths.push_back(&path);
    uint64_t small_ns = 0;
    size_t small_count = 0;
    for (const Bundle& bundle : all.split()) {
      own_ns -= bundle.time_ns;
      if (bundle.time_ns >= least_ns_) {
        print_branch(bundle, 1);
      } else {
        small_ns += bundle.time_ns;
        ++small_count;
      }
    }
    print_rest(own_ns, "(in the function itself)");
    print_rest(small_ns, fmt::format("({} more)", with_commas(small_count)));
    print_rest(part.time_ns - part.sampled_ns, "[unsampled]");
  }

 private:
  bool is_worth_a_line(uint64_t time_ns) const { return time_ns >= std::min(least_ns_, duration_ns_ / 200 + 1); }

  std::string start_of_line(uint64_t time_ns, size_t level) const {
    return fmt::format("{:>19} {:>6}  {:{}}", short_time(time_ns), percent(time_ns, duration_ns_), "", 2 * level);
  }

  void print_rest(uint64_t time_ns, const std::string& text) {
    if (is_worth_a_line(time_ns))
      report_.line(start_of_line(time_ns, 1) + report_.terminal().paint(Style::faint, text));
  }

  // Callees that have nearly all of their caller's time share its line, whose time is that of the last.
  void print_branch(Bundle bundle, size_t level) {
    const uint64_t first_ns = bundle.time_ns;
    std::vector<std::string> chain = {bundle.name()};
    std::vector<Bundle> callees = bundle.split();
    while (!callees.empty() && callees[0].time_ns >= least_ns_ && first_ns - callees[0].time_ns < least_ns_) {
      bundle = std::move(callees[0]);
      chain.push_back(bundle.name());
      callees = bundle.split();
    }
    print_chain(start_of_line(bundle.time_ns, level), std::move(chain));
    for (Bundle& callee : callees) {
      if (callee.time_ns >= least_ns_) print_branch(std::move(callee), level + 1);
    }
  }

  void print_chain(std::string line, std::vector<std::string> names) {
    constexpr ptrdiff_t kept_at_each_end = 16;
    constexpr size_t widest = 120;
    if (const ptrdiff_t left_out = std::ssize(names) - 2 * kept_at_each_end; left_out > 1) {
      *(names.erase(names.begin() + kept_at_each_end + 1, names.end() - kept_at_each_end) - 1) =
          fmt::format("({} more)", with_commas(left_out));
    }
    const std::string margin = std::string(line.size(), ' ') + "> ";
    const size_t columns = std::max(report_.terminal().columns(), margin.size() + 8);
    for (size_t i = 0; i < names.size(); ++i) {
      const std::string name = shorten_name(names[i], columns - margin.size());
      if (i > 0 && columns_of(line) + 3 + columns_of(name) > std::min(columns, widest)) {
        report_.line(std::exchange(line, margin));
      } else if (i > 0) {
        line += " > ";
      }
      line += name;
    }
    report_.line(line);
  }

  TextReport& report_;
  uint64_t duration_ns_;
  uint64_t least_ns_;
};

}  // namespace

void print_breakdown(TextReport& report, const CallBreakdown& breakdown, double least_share) {
  const double least_ns = static_cast<double>(breakdown.on_cpu.time_ns + breakdown.waiting.time_ns) * least_share;
  BreakdownPrinter printer(report, breakdown.duration_ns, std::max<uint64_t>(static_cast<uint64_t>(least_ns), 1));
  printer.print_part(breakdown.on_cpu, "on the CPU", "sample");
  printer.print_part(breakdown.waiting, "waiting", "wait");
  printer.print_state(breakdown.preempted_ns, "preempted: ready to run, but without a CPU");
  printer.print_state(breakdown.unknown_ns, "[unsampled]: not known to be running or waiting");
}

}  // namespace unspool::report
