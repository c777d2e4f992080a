#include "report/annotate/sources.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "report/text/terminal.h"
#include "support/text.h"

namespace unspool::report {

Sources::Sources(const Profile& profile, ModuleId module, const Listing& listing, bool reads)
    : listing_(listing), reads_(reads && listing.read_source) {
  const auto add_lines = [&](const Profile& names, ModuleId wanted) {
    for (const SourceLocation& location : names.locations) {
      if (location.file == no_id || names.functions[location.function].module != wanted) continue;
      uint32_t& last = last_lines_[names.files[location.file]];
      last = std::max(last, location.line);
    }
  };
  if (!reads_) return;
  add_lines(profile, module);
  add_lines(listing.names, 0);
}

const SourceText& Sources::file(std::string_view path) {
  const auto [entry, is_new] = files_.try_emplace(path);
  SourceText& text = entry->second;
  if (is_new) {
    text.path = path;
    if (reads_ && !path.empty()) text = listing_.read_source(text.path, last_lines_[path]);
  }
  if (!text.caveat.empty() && std::ranges::count(asked_for_, &text) == 0) asked_for_.push_back(&text);
  return text;
}

std::string Sources::line(const Place& place) {
  constexpr size_t tab_stop = 4;
  constexpr size_t most_columns = 200;
  const std::vector<std::string>& lines = file(place.file).lines;
  if (place.line == 0 || place.line > lines.size()) return "";
  std::string_view rest = std::string_view(lines[place.line - 1]).substr(0, 4 * most_columns);
  rest = rest.substr(0, rest.find_last_not_of(" \t\f") + 1);
  std::string text = printable(take_until(rest, '\t'));
  while (!rest.empty()) {
    text.append(tab_stop - columns_of(text) % tab_stop, ' ');
    text += printable(take_until(rest, '\t'));
  }
  return cut_to(text, most_columns);
}

std::vector<std::string> Sources::take_notes() {
  constexpr size_t most_named = 3;
  std::map<std::string_view, std::vector<std::string>> paths;
  for (const SourceText* text : std::exchange(asked_for_, {})) paths[text->caveat].push_back(printable(text->path));
  std::vector<std::string> notes;
  notes.reserve(paths.size());
  for (const auto& [caveat, all] : paths) {
    const size_t named = std::min(all.size(), most_named);
    notes.push_back(fmt::format("{}{}: {}.", fmt::join(std::span(all).first(named), ", "),
                                named < all.size() ? fmt::format(" and {} more", all.size() - named) : "", caveat));
  }
  return notes;
}

}  // namespace unspool::report
