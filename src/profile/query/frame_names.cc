#include "profile/query/frame_names.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <iterator>
#include <numeric>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "profile/builder.h"
#include "profile/query/runtime_frames.h"
#include "support/text.h"

namespace unspool::profile {

std::string_view last_names(std::string_view path, size_t count) {
  size_t slash = path.size();
  for (; count > 0; --count) {
    slash = slash > 0 ? path.rfind('/', slash - 1) : std::string_view::npos;
    if (slash == std::string_view::npos) return path;
  }
  return path.substr(std::min(slash + 1, path.size()));
}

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
  if (style == Style::full && has_runtime_frames(profile)) index_managed_functions();
}

void FrameNames::index_managed_functions() {
  constexpr size_t most_names = 8;
  std::set<std::string_view> ambiguous;
  for (const Function& function : profile_.functions) {
    if (function.file == no_id || !is_managed(profile_.modules[function.module])) continue;
    managed_[printable(function.name)].emplace(profile_.files[function.file], function.line);
    ambiguous.insert(profile_.files[function.file]);
  }
  for (size_t count = 1; count <= most_names; ++count) {
    std::map<std::string_view, size_t> uses;
    for (const std::string_view path : ambiguous) ++uses[managed_file_names_[path] = last_names(path, count)];
    std::erase_if(ambiguous, [&](std::string_view path) { return uses[managed_file_names_[path]] == 1; });
  }
}

std::string_view FrameNames::file_name(std::string_view path) const {
  const auto found = managed_file_names_.find(path);
  return found != managed_file_names_.end() ? found->second : base_name(path);
}

std::string FrameNames::origin_of(NameId id) const {
  const FrameName& name = names_[id];
  if (name.file.empty()) return printable(base_name(profile_.modules[name.module].path));
  std::string file = printable(file_name(name.file));
  if (!has_managed_namesake(id)) return file;
  const auto& places = managed_.at(name.text);
  const bool is_alone = std::next(places.lower_bound({name.file, 0})) == places.upper_bound({name.file, UINT32_MAX});
  return is_alone ? file : fmt::format("{}:{}", file, name.line);
}

bool FrameNames::has_managed_namesake(NameId id) const {
  const auto found = names_[id].file.empty() ? managed_.end() : managed_.find(names_[id].text);
  return found != managed_.end() && found->second.contains({names_[id].file, names_[id].line}) &&
         found->second.size() > 1;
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
    // An address of the kernel's would tell whoever gets the report where that is loaded.
    const bool is_kernels = profile_.modules[frame.module].kind == ModuleKind::kernel;
    of_frames_.push_back(frame.function != no_id ? of_function(frame.function)
                                                 : intern(FrameName::Role::function, frame.module,
                                                          is_kernels ? std::string(module)
                                                                     : fmt::format("{}+{:#x}", module, frame.offset)));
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
  if (by_function_[id] != no_id) return by_function_[id];
  const Function* managed = is_managed(profile_.modules[function.module]) ? &function : nullptr;
  return by_function_[id] = intern(FrameName::Role::function, function.module, function.name, managed);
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

uint64_t FrameNames::key(const FrameName& name) {
  return std::hash<std::string>()(name.text) + name.module + std::hash<std::string_view>()(name.file) +
         (uint64_t{name.line} << 32);
}

NameId FrameNames::intern(FrameName::Role role, ModuleId module, std::string_view text, const Function* managed) {
  FrameName wanted = {.text = text.empty() ? "[unnamed]" : printable(text)};
  if (style_ == Style::folded) {
    std::ranges::replace(wanted.text, ';', ':');
  } else {
    wanted.role = role;
    wanted.module = module == no_id ? no_id : first_namesake_[module];
    if (managed != nullptr) wanted.kind = usual_frame_kind(profile_.modules[module]);
    if (managed != nullptr && managed->file != no_id) {
      wanted.file = profile_.files[managed->file];
      wanted.line = managed->line;
    }
  }
  return intern(std::move(wanted));
}

NameId FrameNames::intern(FrameName wanted) {
  const auto matches = [&](const FrameName& name) {
    return name.role == wanted.role && name.module == wanted.module && name.text == wanted.text &&
           name.file == wanted.file && name.line == wanted.line;
  };
  return index_.intern(names_, key(wanted), matches, [&] { return std::move(wanted); });
}

}  // namespace unspool::profile
