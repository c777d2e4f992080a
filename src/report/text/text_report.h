#pragma once

#include <cstdio>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "profile/query/frame_names.h"
#include "profile/query/rates.h"
#include "profile/query/shares.h"
#include "report/formats.h"
#include "report/text/share_columns.h"
#include "report/text/terminal.h"

namespace unspool::report {

// What the reports for a terminal have in common. All text given to it is printable.
class TextReport {
 public:
  struct Row {
    Counts counts;
    std::string where;  // a module, or a line
    NameId function = 0;
  };

  TextReport(const Profile& profile, std::FILE* out) : profile_(profile), out_(out), terminal_(out) {}

  const Terminal& terminal() const { return terminal_; }
  const Shares& shares() const { return share_columns_.shares(); }
  const ShareColumns& share_columns() const { return share_columns_; }
  void set_whole(Sides whole) { share_columns_ = ShareColumns(profile_, whole); }  // that later shares are of
  FrameNames& names() { return names_; }
  std::string module_of(NameId function) const;

  void line(const std::string& text);
  void paragraph(std::string_view text, std::optional<Style> style = std::nullopt);
  void title(std::string_view text);  // after an empty line

  // What was recorded, for how long, and how many samples came of it. Their weights have been multiplied by `factor`.
  void print_heading(std::string_view role, const Run& run, std::span<const Sample> samples, double factor = 1);
  void print_notes(const Run& run);
  // The same for the base, if there is one, with `print_more` after its heading.
  template <class Print>
  void print_base(Print print_more) {
    if (!profile_.base) return;
    line("");
    print_heading("Base: ", profile_.base->run, profile_.base->samples, base_factor(profile_));
    print_more(*profile_.base);
    print_notes(profile_.base->run);
    explain_changes();
  }

  // All three, and a line on each profile whose stacks are not all complete.
  void print_preface();

  // The columns of Self and Total, in that order or the other. A narrow terminal gets only those of `main`.
  struct Columns {
    Measure first = &Tally::self;
    Measure main = &Tally::self;
    bool is_alone = false;  // so does any other
  };
  std::string heading(Columns columns) const;
  std::string cells(const Counts& counts, Columns columns) const;

  void print_table(std::string_view where_heading, std::span<const Row> rows, Columns columns,
                   std::string_view function_heading = "Function");

  // Heads the next table that has rows.
  void add_title(std::string_view text) { pending_title_ += (pending_title_.empty() ? "" : ": ") + std::string(text); }

  // The amount of each group, if the user has asked for groups.
  void print_groups();
  // Calls `print` for the samples of each of the first groups, whose name heads its tables; or else for all samples.
  void print_by_group(const std::function<void(Sides)>& print);

 private:
  void print_shortfall(const Run& run, std::span<const Sample> samples);
  void explain_changes();
  std::vector<Measure> measures_in(Columns columns) const;

  const Profile& profile_;
  std::FILE* out_;
  Terminal terminal_;
  FrameNames names_{profile_};
  ShareColumns share_columns_{profile_};
  std::string pending_title_;  // of the next table
};

}  // namespace unspool::report
