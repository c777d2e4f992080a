#include "report/annotate/folding.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "support/numbers.h"

namespace unspool::report {
namespace {

using Kind = AnnotatedRow::Kind;

constexpr double least_hot_share = 0.005;
constexpr size_t context_rows = 3;
constexpr size_t shortest_fold = 3;
constexpr size_t longest_unfolded = 50;

void absorb(DraftRow& fold, const DraftRow& row) {
  fold.uses.insert(fold.uses.end(), row.uses.begin(), row.uses.end());
}

// Folds the files of a function, or the copies of its code.
class Folder {
 public:
  Folder(const DraftRow& whole, std::vector<DraftSection>& sections, size_t most_hot_rows)
      : whole_(whole), sections_(sections) {
    std::vector<double> heats;
    for (const DraftSection& section : sections) {
      for (const DraftRow& row : section.rows) heats.push_back(heat_of(row));
    }
    is_short_ = heats.size() <= longest_unfolded;
    std::ranges::sort(heats, std::greater());
    // Also where the weight is spread evenly, the hottest rows are shown.
    const size_t few = std::min<size_t>(10, heats.size());
    if (few > 0 && heats[few - 1] > 0) least_heat_ = std::min(least_heat_, heats[few - 1]);
    if (heats.size() > most_hot_rows) least_heat_ = std::max(least_heat_, heats[most_hot_rows - 1]);
    hot_rows_left_ = most_hot_rows - std::ranges::count_if(heats, [&](double heat) { return heat > least_heat_; });
  }

  void fold(const char* row_noun, const char* section_noun) {
    if (is_short_) return;
    DraftRow rest = {{Kind::fold}};
    const size_t cold_count = std::erase_if(sections_, [&](DraftSection& section) {
      if (fold_section(section, row_noun)) return false;
      absorb(rest, section.whole);
      return true;
    });
    rest.label = count_of(cold_count, section_noun);
    if (cold_count > 0) sections_.push_back({"Elsewhere", {rest}});
  }

 private:
  // A function whose time is nearly all in one call still has hot code of its own.
  double heat_of(const DraftRow& row) const {
    return std::max(share(row.tally.total, whole_.tally.total), share(row.own_weight, whole_.own_weight));
  }

  bool take_if_hot(const DraftRow& row) {
    const double heat = heat_of(row);
    if (heat != least_heat_ || hot_rows_left_ == 0) return heat > least_heat_;
    --hot_rows_left_;
    return true;
  }

  // False if none of it is hot. A cold inlined line is left out: it counts in the line that holds it.
  bool fold_section(DraftSection& section, const char* noun) {
    std::vector<DraftRow> rows;
    std::vector<size_t> hot;
    for (DraftRow& row : section.rows) {
      const bool is_hot = take_if_hot(row);
      if (is_hot) hot.push_back(rows.size());
      if (is_hot || row.kind != Kind::inlined) rows.push_back(std::move(row));
    }
    if (hot.empty()) return false;
    section.rows.clear();
    size_t next = 0;
    const auto show_until = [&](size_t end) {
      for (; next < std::min(end, rows.size()); ++next) section.rows.push_back(std::move(rows[next]));
    };
    const auto fold_until = [&](size_t end) {
      if (end < next + shortest_fold) return show_until(end);
      DraftRow& fold = section.rows.emplace_back(DraftRow{{Kind::fold}});
      size_t count = 0;
      for (; next < end; ++next) {
        count += rows[next].kind != Kind::fold ? 1 : 0;
        absorb(fold, rows[next]);
      }
      fold.label = count_of(count, noun);
    };
    for (const size_t index : hot) {
      fold_until(index - std::min(index, context_rows));
      show_until(index + context_rows + 1);
    }
    fold_until(rows.size());
    return true;
  }

  const DraftRow& whole_;
  std::vector<DraftSection>& sections_;
  bool is_short_ = false;
  double least_heat_ = least_hot_share;
  size_t hot_rows_left_ = 0;  // for those with just that heat
};

}  // namespace

void fold_cold_rows(Draft& draft, size_t most_hot_rows) {
  Folder(draft.whole, draft.files, most_hot_rows).fold("line", "file");
  Folder(draft.whole, draft.copies, most_hot_rows).fold("instruction", "function");
}

}  // namespace unspool::report
