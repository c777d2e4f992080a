#include "report/labels.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "support/text.h"

namespace unspool::report {

using profile::no_id;

Labels::Labels(const profile::Profile& profile, Style style)
    : profile_(profile),
      style_(style),
      by_function_(profile.functions.size(), no_id),
      by_frame_(profile.frames.size(), no_id),
      by_thread_(profile.threads.size(), no_id) {}

LabelId Labels::of_frame(profile::FrameId id) {
  if (by_frame_[id] != no_id) return by_frame_[id];
  const profile::Frame& frame = profile_.frames[id];
  if (frame.function == no_id) {
    const std::string name = fmt::format("{}+{:#x}", base_name(profile_.modules[frame.module].path), frame.offset);
    return by_frame_[id] = intern(Label::Kind::function, frame.module, name);
  }
  const profile::Function& function = profile_.functions[frame.function];
  LabelId& label = by_function_[frame.function];
  if (label == no_id) label = intern(Label::Kind::function, function.module, function.name);
  return by_frame_[id] = label;
}

LabelId Labels::of_thread(profile::ThreadId id) {
  if (by_thread_[id] == no_id) by_thread_[id] = intern(Label::Kind::thread, no_id, profile_.threads[id].name);
  return by_thread_[id];
}

LabelId Labels::of_ending(Ending ending) {
  return intern(Label::Kind::incomplete, no_id, fmt::format("[incomplete: {}]", describe(ending)));
}

uint64_t Labels::key(const Label& label) { return std::hash<std::string>()(label.name) + label.module; }

LabelId Labels::intern(Label::Kind kind, profile::ModuleId module, std::string_view name) {
  Label wanted = {.name = name.empty() ? "[unnamed]" : printable(name)};
  if (style_ == Style::folded) {
    std::ranges::replace(wanted.name, ';', ':');
  } else {
    wanted.kind = kind;
    wanted.module = module;
  }
  const auto matches = [&](const Label& label) {
    return label.kind == wanted.kind && label.module == wanted.module && label.name == wanted.name;
  };
  return index_.intern(labels_, key(wanted), matches, [&] { return std::move(wanted); });
}

}  // namespace unspool::report
