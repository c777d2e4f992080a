#include "audit/verify/comparison.h"

#include <algorithm>

namespace unspool::verify {
namespace {

// The fault lies in or below the function that jumps, whose callers are `replaced`. Its own frames must be right.
Verdict excuse(const Fault& fault, const Caller* replaced, const TrueStack& target, uint64_t steps_to_jump) {
  const std::vector<StackFrame>& frames = fault.answer.frames;
  const std::vector<StackFrame> old_frames = fault.truth.frames();
  std::vector<StackFrame> new_frames = target.frames();
  const auto own_count = static_cast<ptrdiff_t>(old_frames.size() + 1 - TrueStack{{}, replaced}.frames().size());
  const auto first_false = std::ranges::mismatch(frames, old_frames).in1;
  if (first_false - frames.begin() < own_count || fault.answer.depends_on_caches) return fault.verdict;
  if (fault.verdict == Verdict::cut) return Verdict::torn;
  if (first_false == frames.end() || steps_to_jump >= StackVerifier::longest_lead) return fault.verdict;

  new_frames[0].interrupted = false;
  const bool is_targets = fault.answer.ending == Ending::complete &&
                          std::equal(frames.begin() + own_count, frames.end(), new_frames.begin(), new_frames.end());
  return is_targets ? Verdict::early : fault.verdict;
}

}  // namespace

Verdict compare(const Answer& answer, const TrueStack& truth) {
  if (answer.depends_on_caches || answer.frames.empty() || answer.frames[0] != truth.innermost) return Verdict::wrong;
  const Caller* caller = truth.callers;
  for (size_t depth = 1; depth < answer.frames.size(); ++depth, caller = caller->next) {
    if (caller == nullptr || caller->frame != answer.frames[depth]) return Verdict::wrong;
  }
  if (answer.ending != Ending::complete) return Verdict::cut;
  return caller == nullptr ? Verdict::right : Verdict::wrong;
}

void StackVerifier::check(const Answer& answer, const TrueStack& truth,
                          const std::shared_ptr<const target::AddressSpace>& space) {
  ++step_;
  if (!held_.empty() && step_ - held_.front().step >= longest_installation) {
    listener_(held_.front().fault);
    held_.pop_front();
  }
  const Verdict verdict = compare(answer, truth);
  if (verdict == Verdict::right) {
    last_right_ = truth;
  } else {
    held_.push_back({step_, last_right_, {verdict, answer, truth, space}});
  }
}

void StackVerifier::note_transfer(const TrueStack& from, const TrueStack& to) {
  for (Held& held : held_) {
    // A stack that was already bad when the function was entered was not caused by the jump.
    if (held.last_right.has_caller(from.callers) && held.fault.truth.has_caller(from.callers)) {
      held.fault.verdict = excuse(held.fault, from.callers, to, step_ - held.step);
    }
  }
  finish();
}

void StackVerifier::finish() {
  for (const Held& held : held_) listener_(held.fault);
  held_.clear();
}

}  // namespace unspool::verify
