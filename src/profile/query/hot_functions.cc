#include "profile/query/hot_functions.h"

#include <algorithm>
#include <array>
#include <tuple>

#include "support/text.h"

namespace unspool::profile {
namespace {

// `counts` are by name.
std::vector<HotFunction> rank_functions(const Profile& profile, const FrameNames& names, Measure measure,
                                        const std::vector<Counts>& counts) {
  const Shares shares(profile);
  std::vector<HotFunction> functions;
  for (NameId name = 0; name < counts.size(); ++name) {
    if (shares.largest(counts[name], measure) > 0) functions.push_back({name, counts[name]});
  }
  sort_functions(functions, shares, names, measure);
  return functions;
}

// A template's name may start with its return type.
bool is_of_standard_library(std::string_view function) {
  int depth = 0;
  size_t start = 0;
  for (size_t at = 0; at < function.size() && (function[at] != '(' || depth > 0); ++at) {
    if (function[at] == '<' || function[at] == '>') depth += function[at] == '<' ? 1 : -1;
    if (function[at] == ' ' && depth == 0 && !function.substr(0, at).ends_with("operator")) start = at + 1;
  }
  function.remove_prefix(start);
  // Fortran's modules and Cython put users' code under reserved names.
  const bool is_users = function.find("_MOD_") != std::string_view::npos || function.starts_with("__pyx_");
  return function.starts_with("std::") || (function.starts_with("__") && !is_users);
}

// The kernel, and the standard libraries of C and C++, inlined or not.
bool is_system_code(const Profile& profile, const Frame& frame, std::string_view function) {
  constexpr auto libraries =
      std::to_array<std::string_view>({"libc.so", "libc-2.", "libpthread", "ld-musl", "libstdc++", "libc++", "libm.so",
                                       "libgcc_s", "ld-linux", "[vdso"});
  return frame.kind == FrameKind::kernel || frame.kind == FrameKind::wait || is_of_standard_library(function) ||
         function.ends_with("@plt") || std::ranges::any_of(libraries, [&](auto library) {
           return base_name(profile.modules[frame.module].path).starts_with(library);
         });
}

template <class Counted>
std::vector<HotFunction> rank_responsible(const Profile& profile, FrameNames& names, Sides sides, Counted is_counted) {
  std::vector<NameId> by_frame(profile.frames.size(), no_id);
  for (FrameId frame = 0; frame < by_frame.size(); ++frame) {
    for (const NameId name : names.of_frame(frame)) {
      if (!is_system_code(profile, profile.frames[frame], names[name].text)) by_frame[frame] = name;
    }
  }
  std::vector<NameId> by_stack;
  by_stack.reserve(profile.stacks.size());
  for (const Stack& stack : profile.stacks) {
    const NameId own = by_frame[stack.frame];
    by_stack.push_back(own != no_id || stack.callers == no_id ? own : by_stack[stack.callers]);
  }

  std::vector<Counts> counts(names.all().size());
  const auto add = [&](std::span<const Sample> samples, Tally Counts::* side) {
    for (const Sample& sample : samples) {
      if (sample.stack == no_id) continue;
      const FrameId leaf = profile.stacks[sample.stack].frame;
      const NameId name = by_stack[sample.stack] != no_id ? by_stack[sample.stack] : names.of_frame(leaf).back();
      if (is_counted(profile.frames[leaf])) counts[name].*side += {sample.weight, sample.weight};
    }
  };
  add(sides.now, &Counts::now);
  add(sides.base, &Counts::base);
  return rank_functions(profile, names, &Tally::total, counts);
}

}  // namespace

void sort_functions(std::vector<HotFunction>& functions, const Shares& shares, const FrameNames& names,
                    Measure measure) {
  std::ranges::sort(functions, [&](const HotFunction& a, const HotFunction& b) {
    return std::forward_as_tuple(shares.rank(b.counts, measure), names[a.name].text, a.name) <
           std::forward_as_tuple(shares.rank(a.counts, measure), names[b.name].text, b.name);
  });
}

std::vector<HotFunction> find_hot_functions(const Profile& profile, FrameNames& names, Measure measure, Sides sides) {
  for (FrameId frame = 0; frame < profile.frames.size(); ++frame) names.of_frame(frame);
  const auto keys_of = [&](StackId stack) { return names.of_frame(profile.stacks[stack].frame); };
  return rank_functions(profile, names, measure, tally_both(profile, sides, names.all().size(), keys_of));
}

std::vector<HotFunction> find_responsible_functions(const Profile& profile, FrameNames& names, Sides sides) {
  return rank_responsible(profile, names, sides, [](const Frame& /*leaf*/) { return true; });
}

std::vector<HotFunction> find_waiting_functions(const Profile& profile, FrameNames& names, Sides sides) {
  if (std::ranges::count(profile.frames, FrameKind::wait, &Frame::kind) == 0) return {};
  return rank_responsible(profile, names, sides, [](const Frame& leaf) { return leaf.kind == FrameKind::wait; });
}

}  // namespace unspool::profile
