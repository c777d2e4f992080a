#pragma once

#include <cstdint>
#include <string>

#include "report/formats.h"

namespace unspool::report {

// Columns for a share and an amount, and with a base one for the change. Headings and cells are equally wide.
class ShareColumns {
 public:
  explicit ShareColumns(const Profile& profile) : ShareColumns(profile, Sides::of(profile)) {}
  ShareColumns(const Profile& profile, Sides whole);

  const Shares& shares() const { return shares_; }

  std::string heading(Measure measure) const;
  std::string cells(const Counts& counts, Measure measure) const;

  // As in "+1.20 s", or "-3.5" for points. Empty if there is none; noise starts with a '~'.
  std::string change_text(const Counts& counts, Measure measure) const;

 private:
  Shares shares_;
  Event event_;
  bool has_base_;
  size_t amount_columns_;
};

}  // namespace unspool::report
