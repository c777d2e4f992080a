#include "profile/query/folding.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <vector>

#include "profile/query/baseline.h"

namespace unspool::profile {

bool is_dispatcher(const Profile& profile, const Frame& frame) {
  constexpr auto prefixes = std::to_array<std::string_view>(
      {"entry_SYS", "entry_INT80", "asm_int80", "do_syscall_", "do_int80_", "do_SYSENTER_", "do_fast_syscall_",
       "__do_fast_syscall_", "x64_sys_call", "ia32_sys_call", "el0t_64_sync", "el0_sync", "el0_svc", "do_el0_svc",
       "invoke_syscall", "handle_exception", "ret_from_syscall", "do_trap_ecall_u"});
  return frame.function != no_id && std::ranges::any_of(prefixes, [&](std::string_view prefix) {
           return profile.functions[frame.function].name.starts_with(prefix);
         });
}

void drop_inlined_calls(Profile& profile) {
  for (Frame& frame : profile.frames) frame.location = outermost_location(profile, frame.location);
}

void fold_kernel_frames(Profile& profile) {
  const auto frame_of = [&](StackId stack) -> Frame& { return profile.frames[profile.stacks[stack].frame]; };
  const auto is_kernel = [&](StackId stack) { return stack != no_id && frame_of(stack).kind == FrameKind::kernel; };
  std::vector<StackId> folded(profile.stacks.size());
  const auto fold = [&](StackId& stack) { stack = stack != no_id ? folded[stack] : no_id; };

  for (StackId id = 0; id < profile.stacks.size(); ++id) {
    StackId& callers = profile.stacks[id].callers;
    fold(callers);
    folded[id] = id;
    if (!is_kernel(id)) continue;
    frame_of(id).location = outermost_location(profile, frame_of(id).location);
    if (!is_kernel(callers)) continue;
    if (is_dispatcher(profile, frame_of(callers)) && !is_dispatcher(profile, frame_of(id))) {
      callers = profile.stacks[callers].callers;
    } else {
      folded[id] = callers;
    }
  }
  for (const std::span<Sample> samples : both_sides(profile)) {
    for (Sample& sample : samples) fold(sample.stack);
  }
}

}  // namespace unspool::profile
