// One line for each distinct stack, in byte order. Lines are written as the tree is walked, because together they can
// be a thousand times its size.

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "profile/query/call_totals.h"
#include "profile/query/rates.h"
#include "profile/query/scale.h"
#include "report/formats.h"
#include "support/numbers.h"

namespace unspool::report {
namespace {

// What follows the first `prefix_length` bytes of the current line: "name COUNT", which ends it, or "name;", which
// starts all the lines below `node`. No name has a ';', so sorting these among siblings sorts whole lines.
struct Continuation {
  std::string text;
  size_t prefix_length = 0;
  uint32_t node = 0;
};

}  // namespace

void print_folded(const Profile& profile, std::FILE* out) {
  FrameNames names(profile, FrameNames::Style::folded);
  const std::vector<CallNode> tree = add_up_calls(profile, names);
  const Scale scale = Scale::of(profile);
  const Scale base_scale = Scale::of_base(profile);
  std::string line;
  std::vector<Continuation> pending;

  // A scaled base is rounded to the profile's unit, which may leave nothing of a line.
  Multiplier to_own_unit(compares_rates(profile) ? share(1, scale.step) : 1);
  const auto ending = [&](std::string_view name, const CallNode& node) {
    const uint64_t count = scale.number(node.self);
    if (!profile.base) return fmt::format("{} {}\n", name, count);
    const uint64_t base_count = to_own_unit(base_scale.number(node.base_self));
    return count > 0 || base_count > 0 ? fmt::format("{} {} {}\n", name, base_count, count) : "";
  };
  const auto push_children = [&](uint32_t parent) {
    const auto first = std::ssize(pending);
    for (uint32_t id = parent + 1; id < parent + tree[parent].size; id += tree[id].size) {
      const std::string& name = names[tree[id].name].text;
      if (tree[id].self > 0 || tree[id].base_self > 0) pending.push_back({ending(name, tree[id]), line.size(), id});
      if (tree[id].size > 1) pending.push_back({name + ';', line.size(), id});
    }
    std::ranges::sort(pending.begin() + first, pending.end(), std::greater(), &Continuation::text);
  };

  // Without groups, a sample that has no frame has no path either.
  if (tree[0].self > 0 || tree[0].base_self > 0) put(out, ending("[unknown]", tree[0]));
  push_children(0);
  while (!pending.empty() && std::ferror(out) == 0) {
    const Continuation next = std::move(pending.back());
    pending.pop_back();
    line.resize(next.prefix_length);
    line += next.text;
    if (next.text.ends_with(';')) {
      push_children(next.node);
    } else if (!next.text.empty()) {
      put(out, line);
    }
  }
}

}  // namespace unspool::report
