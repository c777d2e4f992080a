#include "profile/query/filter.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include "profile/query/calls.h"
#include "profile/query/events.h"
#include "profile/query/frame_names.h"
#include "profile/query/groups.h"
#include "profile/query/pattern.h"
#include "profile/query/scale.h"
#include "profile/query/shares.h"
#include "support/failure.h"
#include "support/numbers.h"
#include "support/text.h"

namespace unspool::profile {
namespace {

bool is_number(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

// By thread. A name that a report has given to one thread, or to a pool, means just those.
std::vector<bool> match_threads(const Profile& profile, const std::string& wanted) {
  const std::vector<std::string> pools = find_thread_pools(profile);
  std::vector<std::string> names;
  std::vector<bool> is_meant;
  for (const Thread& thread : profile.threads) {
    is_meant.push_back(std::to_string(thread.tid) == wanted || printable(name_with_id(thread)) == wanted ||
                       (!wanted.empty() && printable(pools[names.size()]) == wanted));
    names.push_back(printable(thread.name));
  }
  if (is_number(wanted) || std::ranges::count(is_meant, true) > 0) return is_meant;
  return match_names("--thread", wanted, std::vector<std::string_view>(names.begin(), names.end()));
}

class SampleFilter {
 public:
  SampleFilter(Profile& profile, const std::string& name) : profile_(profile), name_(printable(name)) {}

  void by_process(const std::vector<pid_t>& pids) {
    const auto passes = [&](ThreadId id) {
      return std::ranges::count(pids, static_cast<pid_t>(profile_.threads[id].pid)) > 0;
    };
    by_threads(fmt::format("--pid {}", fmt::join(pids, ",")), "processes", passes, &Thread::pid);
  }

  void by_thread(const std::string& wanted) {
    const std::vector<bool> matches = match_threads(profile_, wanted);
    const auto passes = [&](ThreadId id) -> bool { return matches[id]; };
    by_threads(fmt::format("--thread '{}'", printable(wanted)), "threads", passes, &Thread::tid);
  }

  void by_time(std::optional<uint64_t> from_ns, std::optional<uint64_t> to_ns) {
    const auto passes = [&, from = from_ns.value_or(0), to = to_ns.value_or(UINT64_MAX)](Sample& sample) {
      if (!is_wait(sample) || profile_.run.coverage || sample.count == 0 || sample.weight < sample.count)
        return sample.time_ns >= from && sample.time_ns < to;
      if (is_measured_wait(profile_.run.events[sample.event])) {
        const uint64_t end_ns = std::min(sample.time_ns + sample.weight, to);
        sample.time_ns = std::max(sample.time_ns, from);
        sample.weight = end_ns - std::min(end_ns, sample.time_ns);
        return sample.weight > 0;
      }
      // A wait keeps the sampling periods that begin in the range.
      const uint64_t period_ns = sample.weight / sample.count;
      const auto periods_before = [&](uint64_t time_ns) {
        return time_ns <= sample.time_ns ? 0 : std::min(sample.count, (time_ns - sample.time_ns - 1) / period_ns + 1);
      };
      const uint64_t early = periods_before(from);
      sample.count = periods_before(to) - early;
      sample.weight = sample.count * period_ns;
      sample.time_ns += early * period_ns;
      return sample.count > 0;
    };
    const auto flag = [](const char* name, std::optional<uint64_t> time_ns) {
      return time_ns ? fmt::format(" {} {}s", name, static_cast<double>(*time_ns) / 1e9) : "";
    };
    keep((flag("--from", from_ns) + flag("--to", to_ns)).substr(1), passes,
         fmt::format("times count from its start, and it lasts {}", short_time(profile_.run.duration_ns)));
  }

  const char* why_no_waits() const {
    const Run& run = profile_.run;
    if (run.trace && std::ranges::any_of(run.recorded, &Event::is_wait, &EventTotal::event))
      return "they are calls; give --event off-cpu for the waits within them";
    if (run.coverage) return "waits are recorded only by 'unspool agent --off-cpu'";
    return "waits are recorded only by 'unspool record --off-cpu', with root or CAP_PERFMON";
  }

  void by_waiting(bool wanted) {
    keep(
        wanted ? "--off-cpu" : "--on-cpu", [&](Sample& sample) { return is_wait(sample) == wanted; },
        wanted ? why_no_waits() : "its threads only waited");
  }

  void by_function(std::string_view flag, const std::string& expression, bool wanted) {
    FrameNames names(profile_);
    const std::vector<bool> by_name = match_functions(flag, expression, profile_, names);
    std::vector<bool> by_frame(profile_.frames.size());
    for (FrameId frame = 0; frame < by_frame.size(); ++frame) {
      by_frame[frame] = std::ranges::any_of(names.of_frame(frame), [&](NameId name) -> bool { return by_name[name]; });
    }
    std::vector<bool> by_stack;
    const auto matches = [&](StackId stack) { return stack != no_id && by_stack[stack]; };
    for (const Stack& stack : profile_.stacks) by_stack.push_back(by_frame[stack.frame] || matches(stack.callers));
    const char* no_match = profile_.within_calls ? "no call was made by a function whose name matches; for what the "
                                                   "calls did, give --event cpu-clock or off-cpu"
                                                 : "no stack has a function whose name matches";
    // The reason of an incomplete stack is no function, and counts only by its whole name.
    const auto passes = [&](const Sample& sample) {
      const bool has_reason =
          sample.ending != Ending::complete && names[names.of_ending(sample.ending)].text == expression;
      return (has_reason || matches(sample.stack)) == wanted;
    };
    keep(fmt::format("{} '{}'", flag, printable(expression)), passes,
         wanted ? no_match : "every stack has a function whose name matches");
  }

  void finish() {
    if (flags_.empty()) return;

    const uint64_t left = count_samples(profile_.samples);
    std::string note =
        fmt::format("Filtered by {}: {} of {} ({}{}) are left.", fmt::join(flags_, " "), with_commas(left),
                    count_of(all_, profile_.run.main_event().sample_noun()),
                    percent(total_weight(profile_.samples), whole_weight_), has_equal_weights_ ? "" : " by weight");
    if (profile_.run.lost > 0) note += " What was lost cannot be filtered, and counts in full.";
    if (profile_.run.trace) {
      recount_calls(profile_);
      const Trace& trace = *profile_.run.trace;
      if (trace.slower_than_ns > 0) note += " Quick calls have no stack, and are left out of all figures.";
      if (std::ranges::any_of(trace.functions, [](const auto& traced) { return traced.left_by_tail_call > 0; })) {
        note += " The counts of tail calls are upper bounds.";
      }
    }
    profile_.run.notes.insert(profile_.run.notes.begin(), note);
  }

 private:
  bool is_wait(const Sample& sample) const { return profile_.run.events[sample.event].is_wait(); }

  // `passes` may shorten the sample.
  template <class Passes>
  void keep(const std::string& flag, Passes passes, const std::string& explanation) {
    if (profile_.samples.empty()) return;
    size_t kept = 0;
    for (Sample& sample : profile_.samples) {
      if (passes(sample)) profile_.samples[kept++] = sample;
    }
    profile_.samples.resize(kept);
    if (kept == 0) {
      const std::string earlier = flags_.empty() ? "" : fmt::format(" that pass {}", fmt::join(flags_, " "));
      throw NoSampleLeft("{} leaves none of the samples of '{}'{}: {}", flag, name_, earlier, explanation);
    }
    flags_.push_back(flag);
  }

  template <class Passes>
  void by_threads(const std::string& flag, const char* noun, Passes passes, uint32_t Thread::* number) {
    constexpr size_t most_named = 8;
    std::vector<bool> is_sampled(profile_.threads.size());
    for (const Sample& sample : profile_.samples) is_sampled[sample.thread] = true;
    std::vector<bool> passed;
    std::set<uint32_t> seen;
    std::vector<std::string> names;
    for (const Thread& thread : profile_.threads) {
      if (is_sampled[passed.size()] && seen.insert(thread.*number).second && names.size() < most_named) {
        names.push_back(fmt::format("{} ({})", thread.*number, printable(thread.name)));
      }
      passed.push_back(passes(static_cast<ThreadId>(passed.size())));
    }
    keep(
        flag, [&](Sample& sample) -> bool { return passed[sample.thread]; },
        fmt::format("their {} are {}{}", noun, fmt::join(names, ", "),
                    seen.size() > names.size() ? fmt::format(" and {} more", seen.size() - names.size()) : ""));
  }

  Profile& profile_;
  std::string name_;
  uint64_t all_ = count_samples(profile_.samples);
  uint64_t whole_weight_ = total_weight(profile_.samples);
  bool has_equal_weights_ = common_weight(profile_.samples) != 0;
  std::vector<std::string> flags_;  // that have been applied
};

void filter_samples(Profile& profile, const Filter& filter, const std::string& name) {
  SampleFilter samples(profile, name);
  if (!filter.pids.empty()) samples.by_process(filter.pids);
  if (filter.thread) samples.by_thread(*filter.thread);
  if (filter.from_ns || filter.to_ns) samples.by_time(filter.from_ns, filter.to_ns);
  if (filter.on_cpu || filter.off_cpu) samples.by_waiting(filter.off_cpu);
  if (filter.match) samples.by_function("--match", *filter.match, true);
  if (filter.exclude) samples.by_function("--exclude", *filter.exclude, false);
  samples.finish();
}

void swap_with_base(Profile& profile, Baseline& base) {
  std::swap(profile.run, base.run);
  std::swap(profile.samples, base.samples);
}

}  // namespace

void check_filter(const Filter& filter) {
  if (filter.on_cpu && filter.off_cpu) throw Failure("give --on-cpu or --off-cpu, or neither for both kinds of sample");
  if (filter.to_ns && *filter.to_ns <= filter.from_ns.value_or(0)) throw Failure("--to must be later than --from");
}

void apply_filter(Profile& profile, const Filter& filter, const std::string& name, const std::string& base_name) {
  if (filter == Filter()) return;
  filter_samples(profile, filter, name);
  if (!profile.base) return;
  swap_with_base(profile, *profile.base);
  filter_samples(profile, filter, base_name);
  swap_with_base(profile, *profile.base);
}

}  // namespace unspool::profile
