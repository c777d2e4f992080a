#include "report/hot_functions.h"

#include <algorithm>
#include <tuple>

namespace unspool::report {

std::vector<HotFunction> find_hot_functions(const profile::Profile& profile, Labels& labels, Measure measure) {
  for (profile::FrameId frame = 0; frame < profile.frames.size(); ++frame) labels.of_frame(frame);
  const std::vector<Counts> counts = tally_both(
      profile, labels.all().size(), [&](profile::StackId id) { return labels.of_frame(profile.stacks[id].frame); });

  const Shares shares(profile);
  std::vector<HotFunction> functions;
  for (LabelId label = 0; label < counts.size(); ++label) {
    if (shares.largest(counts[label], measure) > 0) functions.push_back({label, counts[label]});
  }
  std::ranges::sort(functions, [&](const HotFunction& a, const HotFunction& b) {
    return std::forward_as_tuple(shares.rank(b.counts, measure), labels[a.label].name, a.label) <
           std::forward_as_tuple(shares.rank(a.counts, measure), labels[b.label].name, b.label);
  });
  return functions;
}

}  // namespace unspool::report
