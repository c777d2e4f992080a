#include "profile/query/source_pairing.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "profile/query/frame_names.h"
#include "profile/query/runtime_frames.h"

namespace unspool::profile {
namespace {

bool has_source(const Profile& profile, const Function& function) {
  return function.file != no_id && is_managed(profile.modules[function.module]);
}

std::map<std::string_view, std::set<std::string_view>> list_functions_by_path(const Profile& profile) {
  std::map<std::string_view, std::set<std::string_view>> names;
  for (const Function& function : profile.functions) {
    if (has_source(profile, function)) names[profile.files[function.file]].insert(function.name);
  }
  return names;
}

template <class Value>
std::vector<Value> only_in(const std::set<Value>& some, const std::set<Value>& others) {
  std::vector<Value> rest;
  std::ranges::set_difference(some, others, std::back_inserter(rest));
  return rest;
}

// Two files are one if each alone ends in some last names, and they have a function in common.
void pair_files(const Profile& profile, Profile& base) {
  constexpr size_t most_names = 16;
  const std::array sides = {list_functions_by_path(profile), list_functions_by_path(base)};
  std::map<std::string, std::string> paths;
  for (size_t count = most_names; count > 0; --count) {
    std::map<std::string_view, std::array<std::vector<std::string_view>, 2>> by_end;
    for (size_t side = 0; side < sides.size(); ++side) {
      for (const auto& [path, names] : sides[side]) by_end[last_names(path, count)][side].push_back(path);
    }
    for (const auto& [end, alike] : by_end) {
      const auto& [now, before] = alike;
      if (now.size() != 1 || before.size() != 1) continue;
      const std::set<std::string_view>& names = sides[0].at(now[0]);
      if (only_in(names, sides[1].at(before[0])).size() < names.size()) paths.emplace(before[0], now[0]);
    }
  }
  for (std::string& path : base.files) {
    if (const auto found = paths.find(path); found != paths.end()) path = found->second;
  }
}

using FirstLines = std::map<std::pair<std::string_view, std::string_view>, std::set<uint32_t>>;  // by path and name

FirstLines list_first_lines(const Profile& profile) {
  FirstLines lines;
  for (const Function& function : profile.functions) {
    if (has_source(profile, function)) lines[{profile.files[function.file], function.name}].insert(function.line);
  }
  return lines;
}

}  // namespace

// Namesakes in one file that have moved are paired in their order, if both sides have equally many.
void pair_managed_functions(const Profile& profile, Profile& base) {
  pair_files(profile, base);
  FirstLines now = list_first_lines(profile);
  std::map<FirstLines::key_type, std::map<uint32_t, uint32_t>> moves;
  for (const auto& [key, before] : list_first_lines(base)) {
    const std::vector<uint32_t> from = only_in(before, now[key]);
    const std::vector<uint32_t> to = only_in(now[key], before);
    for (size_t i = 0; from.size() == to.size() && i < from.size(); ++i) moves[key][from[i]] = to[i];
  }
  for (Function& function : base.functions) {
    if (!has_source(base, function)) continue;
    const auto moved = moves.find({base.files[function.file], function.name});
    if (moved != moves.end() && moved->second.contains(function.line)) function.line = moved->second[function.line];
  }
}

}  // namespace unspool::profile
