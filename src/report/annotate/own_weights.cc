#include <algorithm>

#include "report/annotate/annotation.h"

namespace unspool::report {
namespace {

// The innermost frame of user code, or else of the kernel. no_id if the sample is in no known code.
FrameId charged_frame(const Profile& profile, StackId stack) {
  FrameId in_kernel = no_id;
  for (; stack != no_id; stack = profile.stacks[stack].callers) {
    const FrameId frame = profile.stacks[stack].frame;
    const FrameKind kind = profile.frames[frame].kind;
    if (kind == FrameKind::marker) break;
    if (kind != FrameKind::kernel && kind != FrameKind::wait) return frame;
    if (kind == FrameKind::kernel && in_kernel == no_id) in_kernel = frame;
  }
  return in_kernel;
}

}  // namespace

std::vector<OwnWeight> find_own_weights(const Profile& profile, FrameNames& names) {
  std::vector<uint64_t> by_frame(profile.frames.size());
  for (const Sample& sample : profile.samples) {
    if (const FrameId frame = charged_frame(profile, sample.stack); frame != no_id) by_frame[frame] += sample.weight;
  }
  std::vector<OwnWeight> weights;
  for (FrameId frame = 0; frame < by_frame.size(); ++frame) {
    if (by_frame[frame] == 0) continue;
    const std::span<const NameId> functions = names.of_frame(frame);
    weights.resize(names.all().size());
    weights[functions.back()].alone += by_frame[frame];
    for (auto function = functions.begin(); function != functions.end(); ++function) {
      weights[*function].function = *function;
      if (std::find(functions.begin(), function, *function) == function)
        weights[*function].with_inlined += by_frame[frame];
    }
  }
  std::erase_if(weights, [](const OwnWeight& weight) { return weight.with_inlined == 0; });
  return weights;
}

}  // namespace unspool::report
