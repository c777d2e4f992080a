#include "profile/query/renumbering.h"

#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "profile/query/frame_names.h"
#include "support/numbers.h"
#include "support/text.h"

namespace unspool::profile {
namespace {

constexpr size_t most_pairs = 10'000;  // of one family; a larger one keeps its names

// The name without the numbers of closures: GCC's, our own from debug data, Clang's, Rust's, Go's, OpenMP's and Java's.
std::string family_of(std::string name) {
  static const RE2 number(R"((\)#|\{unnamed type#|\{lambda at line |\$_|'lambda|)"
                          R"(\{closure(?:_env)?#|\{async_block(?:_env)?#|)"
                          R"(\.func|\.gowrap|\.deferwrap|\._omp_fn\.|\.omp_outlined\.*|lambda\$\w+\$)\d+)");
  RE2::GlobalReplace(&name, number, R"(\1)");
  return name;
}

struct Lambda {
  std::string name;
  uint64_t weight = 0;
  std::map<std::string_view, uint64_t> by_callee;  // the weight by the family that it calls; its own is under ""
};

using Families = std::map<std::pair<std::string, std::string>, std::vector<Lambda>>;  // by file name and family

// Each family is in the order of its numbers. `texts` gets the text that the result refers to.
Families find_families(const Profile& profile, std::vector<std::string>& texts) {
  FrameNames names(profile);
  for (FrameId frame = 0; frame < profile.frames.size(); ++frame) names.of_frame(frame);
  for (const FrameName& name : names.all()) texts.push_back(family_of(name.text));
  std::vector<Lambda> lambdas(texts.size());
  for (NameId id = 0; id < texts.size(); ++id) {
    if (texts[id] != names[id].text && !is_managed(names[id].kind)) lambdas[id].name = names[id].text;
  }
  const auto add = [&](NameId caller, std::string_view callee, uint64_t weight) {
    if (lambdas[caller].name.empty() || weight == 0) return;
    lambdas[caller].weight += weight;
    lambdas[caller].by_callee[callee] += weight;
  };

  std::vector<uint64_t> weights(profile.stacks.size());  // of each stack and, once it is reached, all that extend it
  for (const Sample& sample : profile.samples) {
    if (sample.stack != no_id) weights[sample.stack] += sample.weight;
  }
  for (StackId id = 0; id < weights.size(); ++id) add(names.of_frame(profile.stacks[id].frame).back(), "", weights[id]);
  for (auto id = static_cast<StackId>(weights.size()); id-- > 0;) {
    const Stack& stack = profile.stacks[id];
    const std::span<const NameId> calls = names.of_frame(stack.frame);
    for (size_t i = 1; i < calls.size(); ++i) add(calls[i - 1], texts[calls[i]], weights[id]);
    if (stack.callers == no_id) continue;
    add(names.of_frame(profile.stacks[stack.callers].frame).back(), texts[calls.front()], weights[id]);
    weights[stack.callers] += weights[id];
  }

  Families families;
  for (NameId id = 0; id < lambdas.size(); ++id) {
    if (lambdas[id].weight == 0) continue;
    families[{std::string(base_name(profile.modules[names[id].module].path)), texts[id]}].push_back(
        std::move(lambdas[id]));
  }
  for (auto& [key, family] : families)
    std::ranges::sort(
        family, {}, [](const Lambda& lambda) { return std::pair(lambda.name.size(), std::string_view(lambda.name)); });
  return families;
}

// What the two spend their time on counts most, and then how much they spend. The same place in their family, or the
// same name, decides between lambdas that look alike.
double likeness(const Lambda& now, const Lambda& before, bool has_same_place) {
  double overlap = 0;
  for (const auto& [callee, weight] : now.by_callee) {
    const auto other = before.by_callee.find(callee);
    if (other != before.by_callee.end())
      overlap += std::min(share(weight, now.weight), share(other->second, before.weight));
  }
  const double size = share(std::min(now.weight, before.weight), std::max(now.weight, before.weight));
  return overlap + 0.5 * size + (has_same_place ? 0.35 : 0) + (now.name == before.name ? 0.25 : 0);
}

// The share of its weight that goes to callees which the other has too.
double share_in_common(const Lambda& lambda, const Lambda& other) {
  uint64_t common = 0;
  for (const auto& [callee, weight] : lambda.by_callee) common += other.by_callee.contains(callee) ? weight : 0;
  return share(common, lambda.weight);
}

bool may_be_one(const Lambda& now, const Lambda& before) {
  return now.name == before.name || std::max(share_in_common(now, before), share_in_common(before, now)) >= 0.5;
}

// The file names of the builds that both have. Within one build, numbers stay.
std::set<std::string_view> find_common_builds(const Profile& profile, const Profile& base) {
  std::set<std::string_view> builds;
  for (const Module& module : profile.modules) builds.insert(module.build_id);
  std::set<std::string_view> names;
  for (const Module& module : base.modules) {
    if (!module.build_id.empty() && builds.contains(module.build_id)) names.insert(base_name(module.path));
  }
  return names;
}

// The new name of each of `before`. One that is left over keeps its own, marked if another has taken that.
std::vector<std::string> pair_family(const std::vector<Lambda>& now, const std::vector<Lambda>& before) {
  std::vector<std::tuple<double, size_t, size_t>> candidates;
  for (size_t i = 0; i < now.size(); ++i) {
    for (size_t j = 0; j < before.size(); ++j) {
      if (may_be_one(now[i], before[j]))
        candidates.emplace_back(likeness(now[i], before[j], i == j && now.size() == before.size()), i, j);
    }
  }
  std::ranges::sort(candidates, std::greater());
  std::vector<std::string> names(before.size());
  std::vector<bool> is_taken(now.size());
  for (const auto& [score, i, j] : candidates) {
    if (is_taken[i] || !names[j].empty()) continue;
    is_taken[i] = true;
    names[j] = now[i].name;
  }
  for (size_t j = 0; j < before.size(); ++j) {
    if (!names[j].empty()) continue;
    names[j] = before[j].name + (std::ranges::count(now, before[j].name, &Lambda::name) > 0 ? " [in the base]" : "");
  }
  return names;
}

}  // namespace

void renumber_lambdas(const Profile& profile, Profile& base) {
  std::vector<std::string> base_texts;
  const Families base_families = find_families(base, base_texts);
  if (base_families.empty()) return;
  std::vector<std::string> texts;
  const Families families = find_families(profile, texts);

  std::map<std::pair<std::string_view, std::string_view>, std::string> new_names;  // by file name and old name
  const std::set<std::string_view> common_builds = find_common_builds(profile, base);
  for (const auto& [key, before] : base_families) {
    if (common_builds.contains(key.first)) continue;
    const auto now = families.find(key);
    if (now == families.end() || now->second.size() * before.size() > most_pairs) continue;
    std::vector<std::string> names = pair_family(now->second, before);
    for (size_t j = 0; j < before.size(); ++j) new_names[{key.first, before[j].name}] = std::move(names[j]);
  }
  if (std::ranges::any_of(new_names, [](const auto& entry) { return entry.first.second != entry.second; }))
    base.run.notes.emplace_back("Lambdas that seem to have moved are shown by their new names.");
  for (Function& function : base.functions) {
    const auto found = new_names.find({base_name(base.modules[function.module].path), function.name});
    if (found != new_names.end()) function.name = found->second;
  }
}

}  // namespace unspool::profile
