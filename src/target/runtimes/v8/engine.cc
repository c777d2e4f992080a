#include "target/runtimes/v8/engine.h"

#include <utility>
#include <vector>

#include "target/runtimes/v8/walk.h"

namespace unspool::target::v8 {

// Nothing tells when an object that we have copied is freed, so all copies are dropped once they are too many.
void Engine::prepare(const RuntimeSample& sample) {
  constexpr uint64_t most_kept_bytes = 128 << 20;
  has_unwound_ = false;
  const bool has_changed = code_map_.update(sample.space, sample.heap);
  if (build_.layout == nullptr) return;
  if (has_changed) own_code = code_map_.ranges();
  if (!namer_ || namer_->heap().kept_bytes() > most_kept_bytes)
    namer_.emplace(*build_.layout, builtins_.address, build_.blob.bytecode_sizes, frames_);
  namer_->heap().set_sample(sample.heap, sample.time_ns);
}

std::optional<Frame> Engine::unwind(const RuntimeSample& sample, const uint64_t* registers, Stack& stack) {
  if (!namer_) return std::nullopt;
  has_unwound_ = true;
  return Walk{*this, build_.builtins, builtins_.address, code_map_, *namer_, frames_, sample}.run(registers, stack);
}

// In a stack that was walked as native code, each run of V8's frames gets a mark outside it. V8 is entered through a
// builtin, so a run without one is another compiler's, unless the stack ends there.
void Engine::finish(const RuntimeSample& /*sample*/, Stack& stack) {
  if (has_unwound_) return;
  const auto is_builtin = [&](const StackFrame& frame) { return code_map_.builtin_offset(frame.address).has_value(); };
  const auto is_generated = [&](const StackFrame& frame) {
    return frame.managed == nullptr && frame.mapping != nullptr && !frame.mapping->module &&
           code_map_.owns(*frame.mapping);
  };
  const auto may_be_own = [&](const StackFrame& frame) { return is_builtin(frame) || is_generated(frame); };
  if (std::ranges::none_of(stack.frames, may_be_own)) return;

  const ManagedFrame* mark = frames_.unread(
      build_.layout == nullptr ? build_.why_unknown
                               : "the stack was unwound inside the process, which copies none of V8's frames");
  std::vector<StackFrame> marked;
  bool has_builtin = false;
  for (size_t i = 0; i < stack.frames.size(); ++i) {
    const StackFrame& frame = marked.emplace_back(stack.frames[i]);
    const bool is_last = i + 1 == stack.frames.size();
    has_builtin |= is_builtin(frame);
    if (!may_be_own(frame) || (!is_last && may_be_own(stack.frames[i + 1]))) continue;
    if (std::exchange(has_builtin, false) || is_last || builtins_.empty())
      marked.push_back({frame.address, frame.sp, frame.mapping, Method::runtime, frame.is_late, frame.fp, mark});
  }
  if (marked.size() > max_frames) {
    marked.resize(max_frames);
    stack.ending = Ending::depth_limit;
  }
  stack.frames = std::move(marked);
}

}  // namespace unspool::target::v8
