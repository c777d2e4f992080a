#include "profile/query/labels.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "support/text.h"

namespace unspool::profile {

using profile::no_id;

Labels::Labels(const Profile& profile, Style style)
    : profile_(profile),
      style_(style),
      by_function_(profile.functions.size(), no_id),
      by_thread_(profile.threads.size(), no_id),
      by_frame_(profile.frames.size()) {
  std::unordered_map<std::string_view, ModuleId> by_name;
  for (ModuleId id = 0; id < profile.modules.size(); ++id) {
    first_namesake_.push_back(by_name.try_emplace(base_name(profile.modules[id].path), id).first->second);
  }
}

std::span<const LabelId> Labels::of_frame(FrameId id) {
  Slice& slice = by_frame_[id];
  if (slice.size == 0) {
    const Frame& frame = profile_.frames[id];
    slice.start = static_cast<uint32_t>(of_frames_.size());
    for (PlaceId place = frame.place; place != no_id; place = profile_.places[place].inlined_at) {
      if (profile_.places[place].inlined_at != no_id)
        of_frames_.push_back(of_function(profile_.places[place].function));
    }
    const std::string_view module = base_name(profile_.modules[frame.module].path);
    of_frames_.push_back(frame.function != no_id ? of_function(frame.function)
                                                 : intern(Label::Kind::function, frame.module,
                                                          fmt::format("{}+{:#x}", module, frame.offset)));
    std::reverse(of_frames_.begin() + slice.start, of_frames_.end());
    slice.size = static_cast<uint32_t>(of_frames_.size()) - slice.start;
  }
  return std::span(of_frames_).subspan(slice.start, slice.size);
}

LabelId Labels::of_function(FunctionId id) {
  const Function& function = profile_.functions[id];
  if (by_function_[id] == no_id) by_function_[id] = intern(Label::Kind::function, function.module, function.name);
  return by_function_[id];
}

LabelId Labels::of_thread(ThreadId id) {
  if (by_thread_[id] == no_id) by_thread_[id] = intern(Label::Kind::thread, no_id, profile_.threads[id].name);
  return by_thread_[id];
}

LabelId Labels::of_ending(Ending ending) {
  const auto [entry, is_new] = by_ending_.try_emplace(ending);
  if (is_new) entry->second = intern(Label::Kind::incomplete, no_id, fmt::format("[incomplete: {}]", describe(ending)));
  return entry->second;
}

std::vector<LabelId> Labels::by_name() const {
  std::vector<LabelId> ids(labels_.size());
  std::iota(ids.begin(), ids.end(), 0);
  std::ranges::sort(ids,
                    [&](LabelId a, LabelId b) { return std::tie(labels_[a].name, a) < std::tie(labels_[b].name, b); });
  return ids;
}

uint64_t Labels::key(const Label& label) { return std::hash<std::string>()(label.name) + label.module; }

LabelId Labels::intern(Label::Kind kind, ModuleId module, std::string_view name) {
  Label wanted = {.name = name.empty() ? "[unnamed]" : printable(name)};
  if (style_ == Style::folded) {
    std::ranges::replace(wanted.name, ';', ':');
  } else {
    wanted.kind = kind;
    wanted.module = module == no_id ? no_id : first_namesake_[module];
  }
  const auto matches = [&](const Label& label) {
    return label.kind == wanted.kind && label.module == wanted.module && label.name == wanted.name;
  };
  return index_.intern(labels_, key(wanted), matches, [&] { return std::move(wanted); });
}

}  // namespace unspool::profile
