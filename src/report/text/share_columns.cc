#include "report/text/share_columns.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "profile/query/scale.h"
#include "support/numbers.h"

namespace unspool::report {

ShareColumns::ShareColumns(const Profile& profile, Sides whole)
    : shares_(profile, whole),
      event_(profile.run.main_event()),
      has_base_(profile.base.has_value()),
      amount_columns_(
          std::max<size_t>(amount_text(shares_.whole(), event_.unit).size(), event_.unit == Unit::bytes ? 8 : 7)) {}

std::string ShareColumns::heading(Measure measure) const {
  const char* amount = event_.kind == Event::Kind::call ? "Calls" : "Events";
  if (event_.unit != Unit::count) amount = event_.unit == Unit::bytes ? "Bytes" : "Time";
  const std::string now =
      fmt::format("{:>6} {:>{}}  ", measure == &Tally::self ? "Self" : "Total", amount, amount_columns_ + 1);
  return has_base_ ? fmt::format("{}{:>{}}  ", now, "Change", amount_columns_ + 2) : now;
}

std::string ShareColumns::cells(const Counts& counts, Measure measure) const {
  const uint64_t part = counts.now.*measure;
  const std::string now = fmt::format("{:>6} {:>{}}  ", part > 0 ? percent(part, shares_.weight()) : "-",
                                      part > 0 ? amount_text(part, event_.unit) : "", amount_columns_ + 1);
  return has_base_ ? fmt::format("{}{:>{}}  ", now, change_text(counts, measure), amount_columns_ + 2) : now;
}

std::string ShareColumns::change_text(const Counts& counts, Measure measure) const {
  const char* mark = shares_.is_noise(counts, measure) ? "~" : "";
  if (shares_.compares_shares()) {
    const double points = 100 * shares_.change(counts, measure);
    return std::abs(points) < 0.05 ? "" : fmt::format("{}{:+.1f}", mark, points);
  }
  const uint64_t now = counts.now.*measure;
  const uint64_t before = counts.base.*measure;
  if (now == before) return "";
  return fmt::format("{}{}{}", mark, now > before ? '+' : '-',
                     amount_text(now > before ? now - before : before - now, event_.unit));
}

}  // namespace unspool::report
