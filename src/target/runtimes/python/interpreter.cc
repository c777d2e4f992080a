#include "target/runtimes/python/interpreter.h"

#include <algorithm>
#include <utility>

namespace unspool::target::python {
namespace {

constexpr std::string_view not_copied =
    "they change too quickly to be read later; the bpf engine copies them once it has found the interpreter, and the "
    "signal "
    "engine and --heap if the program is linked with it";
constexpr std::string_view chain_cut = "their chain was half written, or too long to be copied";
constexpr std::string_view in_other_chain = "they are of another interpreter or greenlet than the one that was copied";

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

// A call has no frame in its first and last instructions, which may call one function.
bool Interpreter::may_lack_frames(size_t index) const {
  return index <= 1 && index == evals_[0] && !has_subinterpreters_;
}

// Calls that are left over at the outer end are those of a greenlet's parents. Among several interpreters, they could
// be anywhere.
bool Interpreter::place_by_order(const Stack& stack, bool is_whole) {
  const bool has_both_ends = is_whole && stack.ending == Ending::complete;
  if (runs_.size() > evals_.size()) {
    const size_t end = runs_.back().end;
    std::erase_if(runs_, [&](const Run& run) { return run.marker == python_suspended_marker && run.end != end; });
  }
  if (has_subinterpreters_ && evals_.size() > runs_.size()) return false;
  size_t next = has_both_ends && evals_.size() == runs_.size() + 1 && may_lack_frames(evals_[0]) ? 1 : 0;
  const size_t last = has_both_ends ? (evals_.empty() ? 0 : evals_.back()) : stack.frames.size();
  for (Run& run : runs_) run.owner = next < evals_.size() ? evals_[next++] : last;
  return true;
}

// The mark stands for the frames of the eval calls that have no run, and for those beyond a last run that is cut.
void Interpreter::merge(Stack& stack, std::string_view why_unread, bool is_whole) {
  merged_.clear();
  auto run = runs_.begin();
  size_t next = 0;
  const ManagedFrame* mark = nullptr;
  for (size_t index = 0; index <= stack.frames.size(); ++index) {
    const StackFrame native = index < stack.frames.size() ? stack.frames[index] : StackFrame();
    StackFrame added = native;
    added.method = Method::runtime;
    const size_t before = merged_.size();
    const auto first_run = run;
    for (; run != runs_.end() && run->owner == index; ++run) {
      for (; next < run->end; ++next) merged_.emplace_back(added).managed = named_[next];
    }
    if (run != first_run ? run == runs_.end() && runs_.back().marker == 0
                         : is_eval(native) && !(is_whole && may_lack_frames(index))) {
      if (mark == nullptr) mark = frames_.unread(std::string(why_unread));
      merged_.emplace_back(added).managed = mark;
    }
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
  if (!build_.layout) return merge(stack, build_.why_unknown, false);
  TickCopy read_now;
  if (sample.is_standstill && !(was_copied && tick->is_whole) && !evals_.empty())
    tick = &(read_now = read_at_standstill(sample, stack));
  if (tick->runtime != tick_of_python) return merge(stack, not_copied, false);
  if (!has_subinterpreters_) {
    const uint64_t first = python_word(read_target, &sample.heap, build_.layout->interpreters);
    has_subinterpreters_ =
        first != 0 && python_word(read_target, &sample.heap, first + build_.layout->interpreter_next) != 0;
  }
  name_runs(*tick, sample.heap);
  if (!place_by_markers(stack) && !place_by_order(stack, tick->is_whole)) runs_.clear();
  merge(stack, tick->is_whole ? in_other_chain : chain_cut, tick->is_whole);
}

}  // namespace unspool::target::python
