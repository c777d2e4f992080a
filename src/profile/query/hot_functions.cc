#include "profile/query/hot_functions.h"

#include <algorithm>
#include <tuple>

#include "profile/query/responsible.h"

namespace unspool::profile {
namespace {

// `counts` are by name.
std::vector<HotFunction> rank_functions(const Profile& profile, const FrameNames& names, Measure measure,
                                        const std::vector<Counts>& counts) {
  const Shares shares(profile);
  std::vector<HotFunction> functions;
  for (NameId name = 0; name < counts.size(); ++name) {
    if (shares.largest(counts[name], measure) > 0) functions.push_back({name, counts[name]});
  }
  sort_functions(functions, shares, names, measure);
  return functions;
}

}  // namespace

void sort_functions(std::vector<HotFunction>& functions, const Shares& shares, const FrameNames& names,
                    Measure measure) {
  std::ranges::sort(functions, [&](const HotFunction& a, const HotFunction& b) {
    return std::forward_as_tuple(shares.rank(b.counts, measure), names[a.name].text, a.name) <
           std::forward_as_tuple(shares.rank(a.counts, measure), names[b.name].text, b.name);
  });
}

std::vector<HotFunction> find_hot_functions(const Profile& profile, FrameNames& names, Measure measure, Sides sides) {
  for (FrameId frame = 0; frame < profile.frames.size(); ++frame) names.of_frame(frame);
  const auto keys_of = [&](StackId stack) { return names.of_frame(profile.stacks[stack].frame); };
  return rank_functions(profile, names, measure, tally_both(profile, sides, names.all().size(), keys_of));
}

std::vector<HotFunction> find_responsible_functions(const Profile& profile, FrameNames& names, Sides sides) {
  const std::vector<NameId> responsible = find_responsible_names(profile, names);
  std::vector<Counts> counts(names.all().size());
  sides.for_each([&](const Sample& sample, Tally Counts::* side) {
    if (sample.stack != no_id) counts[responsible[sample.stack]].*side += {sample.weight, sample.weight};
  });
  return rank_functions(profile, names, &Tally::self, counts);
}

}  // namespace unspool::profile
