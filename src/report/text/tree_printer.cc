#include "report/text/tree_printer.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "support/numbers.h"

namespace unspool::report {
namespace {

constexpr size_t indent = 3;
constexpr TextReport::Columns columns = {&Tally::total, &Tally::total};

class TreePrinter {
 public:
  TreePrinter(TextReport& report, const TreeShape& shape) : report_(report), shares_(report.shares()), shape_(shape) {
    const size_t figures = report.heading(columns).size();
    room_ = std::max(report.terminal().columns(), figures + 24) - figures;
    widest_margin_ = indent * std::min<size_t>(room_ * 2 / 5 / indent, 20);
  }

  void print(Branch root) {
    pending_.push_back({std::move(root)});
    while (!pending_.empty()) {
      Pending next = std::move(pending_.back());
      pending_.pop_back();
      if (next.folded > 0) {
        print_line(next, fmt::format("({} more)", with_commas(next.folded)), "");
      } else {
        visit(std::move(next));
      }
    }
  }

 private:
  struct Pending {
    Branch branch;
    std::string margin;  // of its own line
    std::string below;   // and of those that grow from it
    size_t level = 0;
    size_t folded = 0;  // if it stands for so many small branches
  };

  double size_of(const Branch& branch) const { return shares_.largest(branch.counts, &Tally::total); }

  // In falling order. The small ones become one.
  std::vector<Pending> grow(const Branch& branch, size_t level) const {
    std::vector<Pending> grown;
    if (level >= shape_.most_levels) return grown;
    Pending small;
    for (Branch& next : shape_.branches_of(branch)) {
      if (size_of(next) >= shape_.least_share) {
        grown.push_back({.branch = std::move(next), .level = level + 1});
      } else {
        small.branch.counts += {{0, next.counts.now.total}, {0, next.counts.base.total}};
        ++small.folded;
      }
    }
    const FrameNames& names = report_.names();
    std::ranges::sort(grown, [&](const Pending& a, const Pending& b) {
      return std::forward_as_tuple(size_of(b.branch), names[a.branch.name].text) <
             std::forward_as_tuple(size_of(a.branch), names[b.branch.name].text);
    });
    // Beside a single large branch, a very small remainder is left out, so that the tree does not indent for it.
    if (small.folded > 0 && (grown.size() > 1 || size_of(small.branch) >= shape_.least_share * 2 || grown.empty())) {
      grown.push_back(std::move(small));
    }
    return grown;
  }

  void visit(Pending here) {
    Branch& branch = here.branch;
    std::vector<Pending> grown = grow(branch, here.level);
    uint64_t repeats = 1;
    for (; grown.size() == 1 && grown[0].folded == 0 && grown[0].branch.name == branch.name; ++repeats) {
      const Branch inner = std::move(grown[0].branch);
      if (shape_.self_is_own) branch.counts += {{inner.counts.now.self, 0}, {inner.counts.base.self, 0}};
      branch.is_guessed |= inner.is_guessed;
      grown = grow(inner, here.level);
    }
    const bool is_root = branch.name == no_id;
    if (!is_root) {
      const std::string times = repeats > 1 ? fmt::format(" ({} deep)", with_commas(repeats)) : "";
      const FrameNames& names = report_.names();
      const std::string origin =
          names.has_managed_namesake(branch.name) ? fmt::format(" ({})", names.origin_of(branch.name)) : "";
      print_line(here, names[branch.name].text, origin + times + (branch.is_guessed ? " (guessed)" : ""));
    }
    for (size_t i = grown.size(); i-- > 0;) {
      const bool forks = grown.size() > 1;
      const bool is_last = i + 1 == grown.size();
      grown[i].margin = here.below + (!forks ? "" : is_last ? "`- " : "|- ");
      grown[i].below = here.below + (!forks ? "" : is_last ? "   " : "|  ");
      pending_.push_back(std::move(grown[i]));
    }
  }

  // A margin that grows too wide starts again at the left, behind the number of forks that it leaves out.
  std::string fit(const std::string& margin) const {
    if (margin.size() <= widest_margin_) return margin;
    const size_t hidden = (margin.size() - 1) / widest_margin_ * widest_margin_;
    return fmt::format("{}> {}", hidden / indent, margin.substr(hidden));
  }

  void print_line(const Pending& line, const std::string& name, const std::string& remarks) {
    const std::string margin = fit(line.margin);
    const size_t taken = margin.size() + remarks.size();
    const Terminal& terminal = report_.terminal();
    report_.line(report_.cells(line.branch.counts, columns) + margin +
                 shorten_name(name, std::max(room_, taken + 8) - taken) +
                 (remarks.empty() ? "" : terminal.paint(Style::faint, remarks)));
  }

  TextReport& report_;
  const Shares& shares_;
  const TreeShape& shape_;
  size_t room_ = 0;  // for the margin and the name
  size_t widest_margin_ = 0;
  std::vector<Pending> pending_;
};

}  // namespace

void print_tree_heading(TextReport& report, const std::string& title) { report.title(report.heading(columns) + title); }

void print_branches(TextReport& report, Branch root, const TreeShape& shape) {
  TreePrinter(report, shape).print(std::move(root));
}

}  // namespace unspool::report
