#include "profile/query/runtime_frames.h"

#include <algorithm>
#include <set>
#include <vector>

#include "profile/builder.h"
#include "profile/query/baseline.h"
#include "profile/query/frame_names.h"
#include "profile/stack_index.h"

namespace unspool::profile {
namespace {

bool is_of_runtime(const Module& module) { return is_managed(module) || is_unread(module); }

// By frame.
std::vector<bool> find_shown_frames(Profile& profile) {
  FrameNames names(profile);
  std::set<NameId> traced;
  for (const std::span<Sample> samples : both_sides(profile)) {
    for (const Sample& sample : samples) {
      if (profile.run.main_event().kind == Event::Kind::call && sample.stack != no_id)
        traced.insert(names.of_frame(profile.stacks[sample.stack].frame).front());
    }
  }
  std::vector<bool> is_shown(profile.frames.size());
  for (FrameId id = 0; id < is_shown.size(); ++id) {
    const FrameKind kind = profile.frames[id].kind;
    is_shown[id] = is_managed(kind) || kind == FrameKind::marker || kind == FrameKind::wait ||
                   (!traced.empty() && traced.contains(names.of_frame(id).front()));
  }
  return is_shown;
}

}  // namespace

bool is_managed(const Module& module) { return is_managed(usual_frame_kind(module)); }

bool is_unread(const Module& module) {
  return module.kind == ModuleKind::anonymous && module.path.starts_with("[unread ");
}

// A runtime's stubs share their kind with code that has addresses, and Linux maps no code above 48 bits unless asked
// to.
bool has_address(const Profile& profile, const Frame& frame) {
  constexpr unsigned address_bits = 48;
  if (profile.modules[frame.module].kind == ModuleKind::kernel) return false;
  if (frame.kind == FrameKind::generated) return frame.offset >> address_bits == 0;
  return !is_of_runtime(profile.modules[frame.module]);
}

bool has_runtime_frames(const Profile& profile) { return std::ranges::any_of(profile.modules, is_of_runtime); }

bool hide_native_frames(Profile& profile) {
  if (!has_runtime_frames(profile)) return false;
  const std::vector<bool> is_shown = find_shown_frames(profile);
  struct Shortened {
    StackId stack = no_id;
    bool has_runtime = false;
  };
  std::vector<Shortened> shortened(profile.stacks.size());
  StackIndex index;
  for (StackId id = 0; id < shortened.size(); ++id) {
    Stack row = profile.stacks[id];
    Shortened& own = shortened[id] = row.callers != no_id ? shortened[row.callers] : Shortened();
    own.has_runtime |= is_of_runtime(profile.modules[profile.frames[row.frame].module]);
    if (is_shown[row.frame]) {
      row.callers = own.stack;
      own.stack = index.intern(profile.stacks, row);
    } else if (row.method == Method::frame_pointer && own.stack != no_id) {
      // The caller that takes a guessed frame's weight was found through that guess.
      Stack caller = profile.stacks[own.stack];
      if (caller.method != Method::missing) caller.method = Method::frame_pointer;
      own.stack = index.intern(profile.stacks, caller);
    }
  }

  bool has_hidden = false;
  const auto shorten = [&](std::span<Sample> samples) {
    for (Sample& sample : samples) {
      if (sample.stack == no_id || !shortened[sample.stack].has_runtime) continue;
      has_hidden |= sample.stack != shortened[sample.stack].stack;
      sample.stack = shortened[sample.stack].stack;
    }
  };
  std::ranges::for_each(both_sides(profile), shorten);
  if (profile.within_calls) {
    shorten(profile.within_calls->ticks);
    shorten(profile.within_calls->waits);
  }
  return has_hidden;
}

}  // namespace unspool::profile
