#include "profile/query/hot_functions.h"

#include <algorithm>
#include <array>
#include <tuple>

#include "support/text.h"

namespace unspool::profile {
namespace {

template <class KeysOf>
std::vector<HotFunction> rank_functions(const Profile& profile, FrameNames& names, Measure measure, Sides sides,
                                        KeysOf keys_of) {
  for (FrameId frame = 0; frame < profile.frames.size(); ++frame) names.of_frame(frame);
  const std::vector<Counts> counts = tally_both(profile, sides, names.all().size(), keys_of);

  const Shares shares(profile);
  std::vector<HotFunction> functions;
  for (NameId name = 0; name < counts.size(); ++name) {
    if (shares.largest(counts[name], measure) > 0) functions.push_back({name, counts[name]});
  }
  std::ranges::sort(functions, [&](const HotFunction& a, const HotFunction& b) {
    return std::forward_as_tuple(shares.rank(b.counts, measure), names[a.name].text, a.name) <
           std::forward_as_tuple(shares.rank(a.counts, measure), names[b.name].text, b.name);
  });
  return functions;
}

// What nearly every wait passes through: the kernel, and the standard libraries of C and C++, inlined or not.
bool is_system_code(const Profile& profile, const Frame& frame, std::string_view function) {
  constexpr auto libraries =
      std::to_array<std::string_view>({"libc.so", "libc-2.", "libpthread", "ld-musl", "libstdc++", "libc++"});
  return frame.kind == FrameKind::kernel || frame.kind == FrameKind::wait || function.starts_with("std::") ||
         function.starts_with("__") || std::ranges::any_of(libraries, [&](auto library) {
           return base_name(profile.modules[frame.module].path).starts_with(library);
         });
}

// The name of the innermost function that is not the system's, if there is one.
std::span<const NameId> waiter_in(const Profile& profile, FrameNames& names, StackId stack) {
  for (; stack != no_id; stack = profile.stacks[stack].callers) {
    const FrameId frame = profile.stacks[stack].frame;
    const std::span<const NameId> functions = names.of_frame(frame);
    for (size_t i = functions.size(); i-- > 0;) {
      if (!is_system_code(profile, profile.frames[frame], names[functions[i]].text)) return functions.subspan(i, 1);
    }
  }
  return {};
}

}  // namespace

std::vector<HotFunction> find_hot_functions(const Profile& profile, FrameNames& names, Measure measure, Sides sides) {
  return rank_functions(profile, names, measure, sides,
                        [&](StackId stack) { return names.of_frame(profile.stacks[stack].frame); });
}

std::vector<HotFunction> find_waiting_functions(const Profile& profile, FrameNames& names) {
  if (std::ranges::count(profile.frames, FrameKind::wait, &Frame::kind) == 0) return {};
  return rank_functions(profile, names, &Tally::self, Sides::of(profile), [&](StackId stack) {
    const bool is_wait = profile.frames[profile.stacks[stack].frame].kind == FrameKind::wait;
    return is_wait ? waiter_in(profile, names, stack) : std::span<const NameId>();
  });
}

}  // namespace unspool::profile
