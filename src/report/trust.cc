#include "report/trust.h"

#include <algorithm>
#include <tuple>

namespace unspool::report {
namespace {

constexpr uint32_t bit(Method method) { return 1U << static_cast<unsigned>(method); }

}  // namespace

Trust measure_trust(const profile::Profile& profile) {
  std::vector<uint32_t> methods_in_stack;
  methods_in_stack.reserve(profile.stacks.size());
  const auto methods_of = [&](profile::StackId stack) { return stack == profile::no_id ? 0 : methods_in_stack[stack]; };
  for (const profile::Stack& stack : profile.stacks) {
    methods_in_stack.push_back(methods_of(stack.callers) | bit(stack.method));
  }

  Trust trust;
  for (const profile::Sample& sample : profile.samples) {
    trust.samples += sample.count;
    if ((methods_of(sample.stack) & bit(Method::late)) != 0) trust.late += sample.count;
    if ((methods_of(sample.stack) & bit(Method::code)) != 0) trust.derived += sample.count;
    if ((methods_of(sample.stack) & bit(Method::frame_pointer)) != 0) trust.guessed += sample.count;
    if ((methods_of(sample.stack) & bit(Method::missing)) != 0) trust.missing_caller += sample.count;
    const auto reason = std::ranges::find(trust.incomplete, sample.ending, &Trust::Incomplete::ending);
    if (sample.ending == Ending::complete) {
      trust.complete += sample.count;
    } else if (reason == trust.incomplete.end()) {
      trust.incomplete.push_back({sample.ending, sample.count});
    } else {
      reason->samples += sample.count;
    }
  }
  std::ranges::sort(trust.incomplete, [](const Trust::Incomplete& a, const Trust::Incomplete& b) {
    return std::tie(b.samples, a.ending) < std::tie(a.samples, b.ending);
  });
  return trust;
}

}  // namespace unspool::report
