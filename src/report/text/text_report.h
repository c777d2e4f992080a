#pragma once

#include <cstdio>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "profile/query/frame_names.h"
#include "profile/query/shares.h"
#include "report/formats.h"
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
  const Shares& shares() const { return shares_; }
  FrameNames& names() { return names_; }
  std::string module_of(NameId function) const;

  void line(const std::string& text);
  void paragraph(std::string_view text, std::optional<Style> style = std::nullopt);
  void title(std::string_view text);  // after an empty line

  // What was recorded, for how long, and how many samples came of it.
  void print_heading(std::string_view role, const Run& run, std::span<const Sample> samples);
  void print_notes(const Run& run);
  // The same for the base, if there is one, with `print_more` after its heading.
  template <class Print>
  void print_base(Print print_more) {
    if (!profile_.base) return;
    line("");
    print_heading("Base: ", profile_.base->run, profile_.base->samples);
    print_more(*profile_.base);
    print_notes(profile_.base->run);
  }

  // All three, and a line on each profile whose stacks are not all complete.
  void print_preface();

  void print_table(std::string_view where_heading, std::span<const Row> rows);

 private:
  void print_shortfall(const Run& run, std::span<const Sample> samples);

  const Profile& profile_;
  std::FILE* out_;
  Terminal terminal_;
  FrameNames names_{profile_};
  Shares shares_{profile_};
};

inline Measure measure_of(const Options& options) { return options.sort == "total" ? &Tally::total : &Tally::self; }

}  // namespace unspool::report
