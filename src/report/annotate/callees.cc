#include "report/annotate/callees.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "report/text/terminal.h"

namespace unspool::report {
namespace {

using Weights = std::map<NameId, uint64_t>;

// By the frame of each of those calls.
std::map<FrameId, Weights> weigh_callees(std::span<DraftRow* const> calls, const Profile& profile, FrameNames& names) {
  std::vector<bool> is_wanted(profile.frames.size());
  for (const DraftRow* call : calls) {
    for (const FrameUse& use : call->uses) is_wanted[use.frame] = true;
  }
  std::vector<uint64_t> by_stack(profile.stacks.size());
  for (const Sample& sample : profile.samples) {
    if (sample.stack != no_id) by_stack[sample.stack] += sample.weight;
  }
  std::map<FrameId, Weights> callees;
  for (size_t id = by_stack.size(); id-- > 0;) {
    const Stack& stack = profile.stacks[id];
    if (stack.callers == no_id || by_stack[id] == 0) continue;
    by_stack[stack.callers] += by_stack[id];
    const FrameId caller = profile.stacks[stack.callers].frame;
    const FrameKind kind = profile.frames[stack.frame].kind;
    // The kernel has interrupted the instruction, which has not called it.
    if (is_wanted[caller] && kind != FrameKind::kernel && kind != FrameKind::wait)
      callees[caller][names.of_frame(stack.frame).front()] += by_stack[id];
  }
  return callees;
}

std::string list_of(const Weights& weights, const FrameNames& names) {
  constexpr size_t most_named = 3;
  constexpr size_t name_columns = 48;
  std::vector<std::pair<NameId, uint64_t>> sorted(weights.begin(), weights.end());
  std::ranges::sort(sorted, std::greater(), &std::pair<NameId, uint64_t>::second);
  std::vector<std::string> shown;
  for (const auto& [name, weight] : std::span(sorted).first(std::min(sorted.size(), most_named)))
    shown.push_back(shorten_name(names[name].text, name_columns));
  return fmt::format("{}{}", fmt::join(shown, ", "),
                     shown.size() < sorted.size() ? fmt::format(" and {} more", sorted.size() - shown.size()) : "");
}

}  // namespace

void name_callees(std::span<Draft> drafts, const Profile& profile, FrameNames& names) {
  std::vector<DraftRow*> calls;
  for (Draft& draft : drafts) {
    for (DraftSection& copy : draft.copies) {
      for (DraftRow& row : copy.rows) {
        if (row.is_indirect_call && row.tally.total > row.tally.self) calls.push_back(&row);
      }
    }
  }
  if (calls.empty()) return;
  std::map<FrameId, Weights> by_frame = weigh_callees(calls, profile, names);
  for (DraftRow* call : calls) {
    Weights callees;
    for (const FrameUse& use : call->uses) {
      for (const auto& [name, weight] : by_frame[use.frame]) callees[name] += weight;
    }
    if (!callees.empty()) call->code += "  # in " + list_of(callees, names);
  }
}

}  // namespace unspool::report
