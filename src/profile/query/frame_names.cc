#include "profile/query/frame_names.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "support/text.h"

namespace unspool::profile {

FrameNames::FrameNames(const Profile& profile, Style style)
    : profile_(profile),
      style_(style),
      by_function_(profile.functions.size(), no_id),
      by_thread_(profile.threads.size(), no_id),
      by_group_(by_thread_),
      by_frame_(profile.frames.size()) {
  std::unordered_map<std::string_view, ModuleId> by_name;
  for (ModuleId id = 0; id < profile.modules.size(); ++id) {
    first_namesake_.push_back(by_name.try_emplace(base_name(profile.modules[id].path), id).first->second);
  }
}

std::span<const NameId> FrameNames::of_frame(FrameId id) {
  Slice& slice = by_frame_[id];
  if (slice.size == 0) {
    const Frame& frame = profile_.frames[id];
    slice.start = static_cast<uint32_t>(of_frames_.size());
    for (LocationId location = frame.location; location != no_id; location = profile_.locations[location].inlined_at) {
      if (profile_.locations[location].inlined_at != no_id)
        of_frames_.push_back(of_function(profile_.locations[location].function));
    }
    const std::string_view module = base_name(profile_.modules[frame.module].path);
    of_frames_.push_back(frame.function != no_id ? of_function(frame.function)
                                                 : intern(FrameName::Role::function, frame.module,
                                                          fmt::format("{}+{:#x}", module, frame.offset)));
    std::reverse(of_frames_.begin() + slice.start, of_frames_.end());
    slice.size = static_cast<uint32_t>(of_frames_.size()) - slice.start;
    for (const NameId name : std::span(of_frames_).last(slice.size)) names_[name].kind = frame.kind;
  }
  return std::span(of_frames_).subspan(slice.start, slice.size);
}

std::vector<SourceLine> FrameNames::lines_of(FrameId id) {
  const std::span<const NameId> names = of_frame(id);
  std::vector<SourceLine> lines(names.size());
  LocationId next = profile_.frames[id].location;
  for (size_t i = names.size(); i-- > 0;) {
    const SourceLocation at = next != no_id ? profile_.locations[next] : SourceLocation{profile_.frames[id].function};
    lines[i] = {names[i], at.function, at.file, at.line};
    next = at.inlined_at;
  }
  return lines;
}

NameId FrameNames::of_function(FunctionId id) {
  const Function& function = profile_.functions[id];
  if (by_function_[id] == no_id) by_function_[id] = intern(FrameName::Role::function, function.module, function.name);
  return by_function_[id];
}

NameId FrameNames::of_thread(ThreadId id) {
  if (by_thread_[id] == no_id) by_thread_[id] = intern(FrameName::Role::thread, no_id, profile_.threads[id].name);
  return by_thread_[id];
}

NameId FrameNames::of_group(ThreadId id) {
  if (by_group_[id] != no_id || profile_.grouped_by == no_grouping) return by_group_[id];
  const std::string& group = profile_.threads[id].group;
  return by_group_[id] = group.empty() ? of_thread(id) : intern(FrameName::Role::thread, no_id, group);
}

NameId FrameNames::of_ending(Ending ending) {
  const auto [entry, is_new] = by_ending_.try_emplace(ending);
  if (is_new)
    entry->second = intern(FrameName::Role::incomplete, no_id, fmt::format("[incomplete: {}]", describe(ending)));
  return entry->second;
}

std::vector<NameId> FrameNames::by_name() const {
  std::vector<NameId> ids(names_.size());
  std::iota(ids.begin(), ids.end(), 0);
  std::ranges::sort(ids, [&](NameId a, NameId b) { return std::tie(names_[a].text, a) < std::tie(names_[b].text, b); });
  return ids;
}

uint64_t FrameNames::key(const FrameName& name) { return std::hash<std::string>()(name.text) + name.module; }

NameId FrameNames::intern(FrameName::Role role, ModuleId module, std::string_view text) {
  FrameName wanted = {.text = text.empty() ? "[unnamed]" : printable(text)};
  if (style_ == Style::folded) {
    std::ranges::replace(wanted.text, ';', ':');
  } else {
    wanted.role = role;
    wanted.module = module == no_id ? no_id : first_namesake_[module];
  }
  const auto matches = [&](const FrameName& name) {
    return name.role == wanted.role && name.module == wanted.module && name.text == wanted.text;
  };
  return index_.intern(names_, key(wanted), matches, [&] { return std::move(wanted); });
}

}  // namespace unspool::profile
