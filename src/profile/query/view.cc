#include "profile/query/view.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "profile/query/baseline.h"
#include "profile/query/events.h"
#include "profile/query/folding.h"
#include "profile/query/groups.h"
#include "profile/query/rates.h"
#include "profile/query/runtime_frames.h"
#include "support/failure.h"

namespace unspool::profile {
namespace {

constexpr double negligible_share = 0.01;

// A store's waits may have been recorded for only part of its host time. On their own, they are measured against that.
void account_for_time_without_waits(Profile& profile, const Filter& filter) {
  Run& run = profile.run;
  if (run.main_event().is_wait() || filter.off_cpu) {
    if (run.wait_coverage) run.coverage = run.wait_coverage;
    if (profile.base && profile.base->run.wait_coverage) profile.base->run.coverage = profile.base->run.wait_coverage;
  } else if (const double part = share_with_waits(run);
             part < 1 - negligible_share && !filter.on_cpu && run.has_waits()) {
    run.notes.push_back(fmt::format("Waits were recorded for only {:.0f}% of the host time.", 100 * part));
  }
}

void add_base(Profile& profile, NamedProfile base, const ViewOptions& options) {
  select_events(base.profile, options.event, base.name, profile.run.main_event().name);
  const auto has_calls = [](const Profile& side) { return side.run.main_event().kind == Event::Kind::call; };
  if (has_calls(base.profile) != has_calls(profile))
    throw Failure("cannot compare the calls of a trace with samples of time; give --base a recording of the same kind");
  set_baseline(profile, std::move(base.profile));
  if (Comparison& comparison = profile.base.value().comparison; comparison == Comparison::amounts)
    comparison = options.comparison;
}

Profile make_view(NamedProfile input, std::optional<NamedProfile> base, const ViewOptions& options,
                  const std::string& usual_event) {
  Profile profile = std::move(input.profile);
  select_events(profile, options.event, input.name, usual_event);
  if (const auto note = note_on_other_events(profile.run); note && options.event.empty() && options.further_events == 0)
    profile.run.notes.push_back(*note);
  const std::string base_name = base ? base->name : "";
  if (base) add_base(profile, std::move(*base), options);
  const bool is_unfiltered = options.keeps_all_wakers && !usual_event.empty() && profile.run.main_event().is_waker();
  apply_filter(
      profile,
      is_unfiltered ? Filter{.from_ns = options.filter.from_ns, .to_ns = options.filter.to_ns} : options.filter,
      input.name, base_name);
  account_for_time_without_waits(profile, options.filter);
  if (compares_rates(profile)) {
    scale_base(profile);
    profile.run.notes.push_back(describe_rates(profile));
  }
  if (options.no_inline) drop_inlined_calls(profile);
  if (options.folds_kernel) fold_kernel_frames(profile);
  if (options.no_native && !hide_native_frames(profile) && usual_event.empty())
    profile.run.notes.emplace_back("--no-native hides nothing, as no stack has Python, Java or JavaScript frames.");
  // A further event need not have the label that the first is grouped by.
  if (!options.by.empty() && (usual_event.empty() || can_group_by(profile, options.by))) {
    group_samples(profile, options.by);
  } else if (options.pools_threads && !profile.run.main_event().is_crash()) {
    pool_threads(profile);
  }
  // Command lines can hold secrets, and reports get shared.
  if (options.by != "process") std::ranges::for_each(profile.threads, [](Thread& thread) { thread.command.clear(); });
  return profile;
}

// Waits that one side has recorded, and the other has not or for less of its time, would pass for a change.
void drop_unmatched_waits(Profile& profile, const Run& other, const Filter& filter) {
  const Run& run = profile.run;
  const bool has_other = other.wait_coverage || other.has_waits();
  const bool is_even = std::abs((share_with_waits(run) / share_with_waits(other)) - 1) <= negligible_share;
  if (run.trace || (has_other && (is_even || filter.off_cpu || filter.on_cpu))) return;
  if (std::erase_if(profile.samples, [&](const Sample& sample) { return run.events[sample.event].is_wait(); }) == 0)
    return;
  profile.run.notes.push_back(
      !has_other
          ? "Its waits are left out, since the other profile was recorded without them."
          : fmt::format("Its waits are left out, since they were recorded for {:.0f}% of its host time and {:.0f}% "
                        "of the other's. --off-cpu compares their rates.",
                        100 * share_with_waits(run), 100 * share_with_waits(other)));
}

bool has_samples_of(const Profile& profile, const std::string& event) {
  return std::ranges::count(list_choices_of_event(profile), event, &Event::name) > 0;
}

}  // namespace

std::vector<Profile> make_views(NamedProfile input, std::optional<NamedProfile> base, const ViewOptions& options) {
  if (base && options.comparison == Comparison::rates && !(input.profile.run.coverage && base->profile.run.coverage)) {
    throw Failure("--compare rates needs two stores, and '{}' is a recording; use --compare shares or amounts",
                  input.profile.run.coverage ? base->name : input.name);
  }
  if (base && options.event.empty()) {
    drop_unmatched_waits(input.profile, base->profile.run, options.filter);
    drop_unmatched_waits(base->profile, input.profile.run, options.filter);
  }
  std::vector<Profile> views;
  const std::vector<Event> events =
      options.further_events > 0 && options.event.empty() ? list_choices_of_event(input.profile) : std::vector<Event>();
  for (size_t i = 1; i < events.size(); ++i) {
    if (i > options.further_events && !events[i].is_crash()) continue;
    const std::string& name = events[i].name;
    try {
      views.push_back(
          make_view(input, base && has_samples_of(base->profile, name) ? base : std::nullopt, options, name));
    } catch (const NoSampleLeft&) {
      continue;
    }
  }
  views.insert(views.begin(), make_view(std::move(input), std::move(base), options, ""));
  return views;
}

}  // namespace unspool::profile
