#include "profile/query/trust.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "profile/query/runtime_frames.h"
#include "profile/query/tally.h"
#include "support/text.h"

namespace unspool::profile {
namespace {

constexpr uint32_t bit(Method method) { return 1U << static_cast<unsigned>(method); }

struct Ancestry {
  uint32_t methods = 0;  // a bit for each that occurs in the stack
  ModuleId outermost = no_id;
  bool is_late = false;
  bool has_unread = false;
};

class TrustMeter {
 public:
  TrustMeter(const Profile& profile, std::span<const Sample> samples) : profile_(profile), samples_(samples) {
    std::map<std::string, ModuleId> by_path;
    for (ModuleId id = 0; id < profile.modules.size(); ++id) {
      first_namesake_.push_back(by_path.try_emplace(printable(profile.modules[id].path), id).first->second);
      is_unread_.push_back(is_unread(profile.modules[id]));
    }
  }

  Trust measure() const {
    Trust trust = count();
    if (trust.derived.samples > 0) trust.derived.modules = blame(Method::code);
    if (trust.guessed.samples > 0) trust.guessed.modules = blame(Method::frame_pointer);
    if (trust.missing_caller.samples > 0) trust.missing_caller.modules = blame(Method::missing);
    return trust;
  }

 private:
  const ModuleId& module_of(const Stack& stack) const { return first_namesake_[profile_.frames[stack.frame].module]; }

  Trust count() const {
    std::vector<Ancestry> ancestries;
    ancestries.reserve(profile_.stacks.size());
    for (const Stack& stack : profile_.stacks) {
      ancestries.push_back(stack.callers == no_id ? Ancestry{0, module_of(stack)} : ancestries[stack.callers]);
      ancestries.back().methods |= bit(stack.method);
      ancestries.back().is_late |= stack.is_late;
      ancestries.back().has_unread |= is_unread_[module_of(stack)];
    }

    Trust trust;
    std::map<Ending, std::vector<Tally>> cut;  // by the module where it ended; the last is for no frame at all
    for (const Sample& sample : samples_) {
      if (sample.count == 0) {
        trust.unsampled += sample.weight;
        continue;
      }
      const auto [methods, outermost, is_late, has_unread] =
          sample.stack != no_id ? ancestries[sample.stack] : Ancestry();
      trust.samples += sample.count;
      if (is_late) trust.late += sample.count;
      if ((methods & bit(Method::code)) != 0) trust.derived.samples += sample.count;
      if ((methods & bit(Method::frame_pointer)) != 0) trust.guessed.samples += sample.count;
      if ((methods & bit(Method::missing)) != 0) trust.missing_caller.samples += sample.count;
      if (sample.ending == Ending::complete) {
        (has_unread ? trust.unread : trust.complete) += sample.count;
      } else {
        std::vector<Tally>& modules = cut.try_emplace(sample.ending, profile_.modules.size() + 1).first->second;
        (outermost != no_id ? modules[outermost] : modules.back()).total += sample.count;
      }
    }
    for (const auto& [ending, modules] : cut) {
      Trust::Doubt doubt = {0, rank(modules)};
      for (const Tally& module : modules) doubt.samples += module.total;
      trust.incomplete.push_back({ending, std::move(doubt)});
    }
    std::ranges::sort(trust.incomplete, [](const Trust::Incomplete& a, const Trust::Incomplete& b) {
      return std::tie(b.doubt.samples, a.ending) < std::tie(a.doubt.samples, b.ending);
    });
    return trust;
  }

  // A frame's method tells how it was found from its callee, so the callee's module is to blame. The mark of a missing
  // caller is no callee: the frame that it calls answers for both.
  std::vector<Trust::Culprit> blame(Method method) const {
    return rank(tally(
        profile_, samples_, profile_.modules.size(),
        [&](StackId id) {
          const Stack& callee = profile_.stacks[id];
          StackId caller = callee.method != Method::missing ? callee.callers : no_id;
          if (caller != no_id && method != Method::missing && profile_.stacks[caller].method == Method::missing) {
            caller = profile_.stacks[caller].callers;
          }
          const bool is_to_blame = caller != no_id && profile_.stacks[caller].method == method;
          return is_to_blame ? std::span(&module_of(callee), 1) : std::span<const ModuleId>();
        },
        &Sample::count));
  }

  std::vector<Trust::Culprit> rank(const std::vector<Tally>& by_module) const {
    std::vector<Trust::Culprit> culprits;
    for (ModuleId id = 0; id < profile_.modules.size(); ++id) {
      if (by_module[id].total > 0) culprits.push_back({printable(profile_.modules[id].path), by_module[id].total});
    }
    std::ranges::sort(culprits, [](const Trust::Culprit& a, const Trust::Culprit& b) {
      return std::tie(b.samples, a.path) < std::tie(a.samples, b.path);
    });
    return culprits;
  }

  const Profile& profile_;
  std::span<const Sample> samples_;
  std::vector<ModuleId> first_namesake_;  // by module: the first with its path
  std::vector<bool> is_unread_;           // by module
};

}  // namespace

Trust measure_trust(const Profile& profile, std::span<const Sample> samples) {
  return TrustMeter(profile, samples).measure();
}

}  // namespace unspool::profile
