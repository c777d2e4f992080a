#include "target/runtimes/python/interpreter.h"

#include <algorithm>
#include <utility>

namespace unspool::target::python {
namespace {

TickCopy copy_frames(const PythonLayout& layout, uint64_t state, Memory& heap) {
  TickCopy copy = {tick_of_python};
  FrameCursor cursor = {};
  int step = python_enter_thread(read_target, &heap, &layout, state, &cursor) != 0 ? cursor_has_frame : cursor_at_end;
  for (CopiedFrame frame = {}; step == cursor_has_frame && copy.frames.size() < max_frames;) {
    step = python_next_frame(read_target, &heap, &layout, &cursor, &frame);
    if (step == cursor_has_frame) copy.frames.push_back(frame);
  }
  copy.is_whole = step == cursor_at_end;
  return copy;
}

}  // namespace

Interpreter::Interpreter(Build build) : build_(std::move(build)) {
  if (build_.layout) codes_.emplace(*build_.layout, frames_);
}

bool Interpreter::is_eval(const StackFrame& frame) const {
  return frame.managed == nullptr && std::ranges::any_of(build_.eval_function, [&](const AddressRange& part) {
           return part.contains(frame.address);
         });
}

// A thread's descriptor lies just above its stack, except for the main thread's, whose states are the oldest.
TickCopy Interpreter::read_at_standstill(const RuntimeSample& sample, const Stack& stack) const {
  const PythonLayout& layout = *build_.layout;
  const uint64_t sp = stack.frames[evals_[0]].sp;
  std::vector<std::pair<uint64_t, uint64_t>> states;  // each with its descriptor's distance from sp
  FrameCursor search = {};
  python_start_search(&layout, &search);
  for (int steps = 0; steps < 16 * max_python_threads && python_search_is_over(&search) == 0; ++steps) {
    const uint64_t state = python_next_state(read_target, &sample.heap, &layout, &search);
    const uint64_t thread = state != 0 ? python_word(read_target, &sample.heap, state + layout.thread_id) : 0;
    if (thread != 0) states.emplace_back(thread > sp ? thread - sp : UINT64_MAX, state);
  }
  if (states.empty()) return {};
  const uint64_t nearest = std::ranges::min(states).first;
  std::ranges::reverse(states);

  const auto is_on_this_stack = [&](const CopiedFrame& frame) {
    const uint64_t marker = frame.words[python_marker];
    return marker > python_discard_marker && marker >= stack.frames[0].sp && marker < stack.frames.back().sp;
  };
  for (const auto& [distance, state] : states) {
    if (distance != nearest) continue;
    TickCopy copy = copy_frames(layout, state, sample.heap);
    const bool is_its_own = layout.minor >= 11 ? std::ranges::any_of(copy.frames, is_on_this_stack)
                                               : distance != UINT64_MAX || evals_.size() - copy.frames.size() <= 1;
    if (!copy.frames.empty() && is_its_own) return copy;
  }
  return {};
}

void Interpreter::name_runs(const TickCopy& tick, Memory& heap) {
  codes_->learn(tick);
  for (const CopiedFrame& frame : tick.frames) {
    const uint64_t marker = frame.words[python_marker];
    if (marker == python_discard_marker) {
      named_.clear();
      runs_.clear();
      continue;
    }
    if (const ManagedFrame* named = frame.words[python_code] != 0 ? codes_->frame_of(frame, heap) : nullptr)
      named_.push_back(named);
    if (marker != 0) runs_.push_back({named_.size(), marker});
  }
  if (named_.size() > (runs_.empty() ? 0 : runs_.back().end)) runs_.push_back({named_.size()});
}

// A run belongs to the native frame that holds its marker. One without is the next eval call's.
bool Interpreter::place_by_markers(const Stack& stack) {
  const std::vector<StackFrame>& frames = stack.frames;
  if (frames[0].sp == 0 || build_.layout->minor < 11) return false;
  size_t owner = 0;
  for (Run& run : runs_) {
    const auto holds_marker = [&](size_t index) {
      return index + 1 < frames.size() ? run.marker >= frames[index].sp && run.marker < frames[index + 1].sp &&
                                             frames[index + 1].method != Method::signal_frame
                                       : is_eval(frames[index]);
    };
    while (owner < frames.size() && !(run.marker != 0 ? holds_marker(owner) : is_eval(frames[owner]))) ++owner;
    if (owner == frames.size() && stack.ending == Ending::complete && run.marker != 0) return false;
    run.owner = owner;
    if (owner < frames.size()) ++owner;
  }
  return true;
}

// The innermost call may not have linked its frame yet, or no longer. Further ones that are over are a greenlet's
// parents'.
void Interpreter::place_by_order(const Stack& stack, bool is_whole) {
  const bool has_both_ends = is_whole && stack.ending == Ending::complete;
  size_t next = has_both_ends && evals_.size() == runs_.size() + 1 ? 1 : 0;
  const size_t last = has_both_ends ? (evals_.empty() ? 0 : evals_.back()) : stack.frames.size();
  for (Run& run : runs_) run.owner = next < evals_.size() ? evals_[next++] : last;
}

// `rest` stands for the frames of the eval calls beyond the last run, if it is given.
void Interpreter::merge(Stack& stack, const ManagedFrame* rest) {
  merged_.clear();
  auto run = runs_.begin();
  size_t next = 0;
  for (size_t index = 0; index <= stack.frames.size(); ++index) {
    const StackFrame native = index < stack.frames.size() ? stack.frames[index] : StackFrame();
    StackFrame added = native;
    added.method = Method::runtime;
    const size_t before = merged_.size();
    for (; run != runs_.end() && run->owner == index; ++run) {
      for (; next < run->end; ++next) merged_.emplace_back(added).managed = named_[next];
    }
    const bool is_last_run = run == runs_.end() && merged_.size() > before && runs_.back().marker == 0;
    if (rest != nullptr && run == runs_.end() && (is_last_run || (merged_.size() == before && is_eval(native))))
      merged_.emplace_back(added).managed = rest;
    if (index == stack.frames.size()) break;
    if (merged_.size() > before && is_eval(native)) {
      merged_[before].method = native.method;
    } else {
      merged_.push_back(native);
    }
  }
  if (merged_.size() > max_frames) {
    merged_.resize(max_frames);
    stack.ending = Ending::depth_limit;
  }
  stack.frames.swap(merged_);
}

void Interpreter::finish(const RuntimeSample& sample, Stack& stack) {
  if (stack.frames.empty()) return;
  evals_.clear();
  named_.clear();
  runs_.clear();
  for (size_t index = 0; index < stack.frames.size(); ++index) {
    if (is_eval(stack.frames[index])) evals_.push_back(index);
  }
  const TickCopy* tick = &sample.snapshot.tick;
  const bool was_copied = tick->runtime == tick_of_python;
  if (!was_copied && evals_.empty()) return;
  if (!build_.layout) return merge(stack, frames_.unread(build_.why_unknown));
  TickCopy read_now;
  if (sample.is_standstill && !(was_copied && tick->is_whole)) tick = &(read_now = read_at_standstill(sample, stack));
  if (tick->runtime != tick_of_python) {
    return merge(stack,
                 frames_.unread("they change too quickly to be read later, and only the bpf and signal engines copy "
                                "them with a sample, once they have found the interpreter"));
  }
  name_runs(*tick, sample.heap);
  if (!place_by_markers(stack)) place_by_order(stack, tick->is_whole);
  // The first call has no frame just at its start and its end.
  const bool is_whole = tick->is_whole && (!runs_.empty() || evals_.size() <= 1);
  merge(stack, is_whole ? nullptr : frames_.unread("their chain was half written, or too long to be copied"));
}

}  // namespace unspool::target::python
