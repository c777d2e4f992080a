#include "profile/query/waits.h"

#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "profile/labels.h"
#include "profile/query/folding.h"
#include "profile/query/responsible.h"
#include "profile/query/runtime_frames.h"

namespace unspool::profile {
namespace {

// For a wait without the label. A system call's own function may have ended in a tail call.
std::string find_cause_in_kernel(const Profile& profile, StackId stack) {
  static const RE2 call(R"((?:__\w+?_sys_|ksys_)(\w+))");
  std::string cause = "-";
  for (; stack != no_id; stack = profile.stacks[stack].callers) {
    const Frame& frame = profile.frames[profile.stacks[stack].frame];
    if (frame.kind != FrameKind::kernel || frame.function == no_id || is_dispatcher(profile, frame)) continue;
    const std::string& name = profile.functions[frame.function].name;
    if (!RE2::FullMatch(name, call, &cause) && name.ends_with("page_fault")) cause = "page fault";
  }
  return cause;
}

// By the names of the innermost functions. A futex of an unknown kind counts as a lock.
bool is_lock(const Profile& profile, FrameNames& names, StackId stack) {
  static const RE2 lock(
      "lll_lock|lll_clocklock|mutex_(timed|clock|cond_)?lock|rwlock|_contended|lock_slow|Mutex::Lock|take_gil");
  static const RE2 other(
      "cond_(timed|clock)?wait|(?i:condvar)|condition_variable|sem_(timed|clock)?wait|pthread_\\w*join|barrier_wait|"
      "\\b[Pp]ark(er|_timeout)?\\b|runtime\\.(note|futex)|futex_wait_until|__atomic_wait|libgomp|\\bgomp_|__kmp_");
  constexpr int most_frames = 6;
  bool is_other = false;
  for (int depth = 0; stack != no_id && depth < most_frames; stack = profile.stacks[stack].callers) {
    const FrameId frame = profile.stacks[stack].frame;
    if (profile.frames[frame].kind == FrameKind::kernel || profile.frames[frame].kind == FrameKind::wait) continue;
    // With native frames hidden, a lock cannot be told from an idle thread's wait.
    if (depth == 0 && !has_address(profile, profile.frames[frame])) return false;
    ++depth;
    for (const NameId name : names.of_frame(frame)) {
      if (RE2::PartialMatch(names[name].text, lock)) return true;
      is_other |= RE2::PartialMatch(names[name].text, other);
    }
  }
  return !is_other;
}

using TimeByName = std::map<std::string, uint64_t>;

// Forks have their own futexes at the same addresses.
using Futex = std::pair<uint64_t, std::string>;  // the waiters' process, and the address

std::map<Futex, TimeByName> add_up_by_futex(const Profile& profile, bool only_locks) {
  const LabelReader futexes(profile, futex_label);
  const LabelReader waiters(profile, waiter_label);
  if (!futexes.may_occur()) return {};
  std::map<std::tuple<uint64_t, uint64_t, StackId>, uint64_t> sums;
  for (const Sample& sample : profile.samples) {
    const uint64_t address = futexes.of(sample).value_or(UINT64_MAX);
    if (address < profile.strings.size() && sample.stack != no_id)
      sums[{waiters.of(sample).value_or(profile.threads[sample.thread].pid), address, sample.stack}] += sample.weight;
  }
  FrameNames names(profile);
  const std::vector<NameId> responsible = find_responsible_names(profile, names);
  std::map<Futex, TimeByName> result;
  for (const auto& [key, time_ns] : sums) {
    const auto [pid, address, stack] = key;
    if (!only_locks || is_lock(profile, names, stack))
      result[{pid, profile.strings[address]}][names[responsible[stack]].text] += time_ns;
  }
  return result;
}

std::vector<ContendedLock::Party> rank_parties(const TimeByName& times) {
  std::vector<ContendedLock::Party> parties;
  parties.reserve(times.size());
  for (const auto& [function, time_ns] : times) parties.push_back({function, time_ns});
  std::ranges::sort(parties, {}, [](const auto& party) { return std::pair(~party.time_ns, party.function); });
  return parties;
}

std::string main_name(const TimeByName& times) { return times.empty() ? "" : rank_parties(times)[0].function; }

}  // namespace

std::vector<WaitingPlace> find_waiting_places(const Profile& profile, FrameNames& names, Sides waits) {
  const std::vector<NameId> responsible = find_responsible_names(profile, names);
  const LabelReader calls(profile, system_call_label);
  std::unordered_map<StackId, std::string> causes;
  std::map<std::pair<NameId, std::string_view>, Counts> sums;
  waits.for_each([&](const Sample& sample, Tally Counts::* side) {
    if (sample.stack == no_id) return;
    const uint64_t call = calls.of(sample).value_or(UINT64_MAX);
    if (call >= profile.strings.size() && !causes.contains(sample.stack))
      causes[sample.stack] = find_cause_in_kernel(profile, sample.stack);
    const std::string& cause = call < profile.strings.size() ? profile.strings[call] : causes[sample.stack];
    sums[{responsible[sample.stack], cause}].*side += {sample.weight, sample.weight};
  });
  std::vector<WaitingPlace> places;
  places.reserve(sums.size());
  for (const auto& [key, counts] : sums) places.push_back({key.first, std::string(key.second), counts});
  const Shares shares(profile, waits);
  std::ranges::sort(places, [&](const WaitingPlace& a, const WaitingPlace& b) {
    return std::forward_as_tuple(shares.rank(b.counts, &Tally::total), names[a.function].text, a.cause) <
           std::forward_as_tuple(shares.rank(a.counts, &Tally::total), names[b.function].text, b.cause);
  });
  return places;
}

std::vector<ContendedLock> find_contended_locks(const Profile& waits, const Profile* wakers) {
  struct Sum {
    ContendedLock lock = {.count = 0};
    uint64_t longest_ns = 0;
    TimeByName waiters;
    TimeByName holders;
  };
  std::map<Futex, TimeByName> holders;
  if (wakers != nullptr) holders = add_up_by_futex(*wakers, /*only_locks=*/false);
  std::map<std::pair<std::string, std::string>, Sum> sums;
  for (const auto& [futex, waiters] : add_up_by_futex(waits, /*only_locks=*/true)) {
    Sum& sum = sums[{main_name(waiters), main_name(holders[futex])}];
    uint64_t own_ns = 0;
    for (const auto& [function, time_ns] : waiters) {
      sum.waiters[function] += time_ns;
      own_ns += time_ns;
    }
    for (const auto& [function, time_ns] : holders[futex]) sum.holders[function] += time_ns;
    ++sum.lock.count;
    sum.lock.time_ns += own_ns;
    if (own_ns > sum.longest_ns) sum.lock.address = futex.second;
    sum.longest_ns = std::max(sum.longest_ns, own_ns);
  }
  std::vector<ContendedLock> locks;
  for (auto& [key, sum] : sums) {
    uint64_t woken_ns = 0;
    for (const auto& [function, time_ns] : sum.holders) woken_ns += time_ns;
    if (wakers != nullptr && woken_ns < sum.lock.time_ns)
      sum.holders["[no wake-up seen]"] = sum.lock.time_ns - woken_ns;
    sum.lock.waiters = rank_parties(sum.waiters);
    sum.lock.holders = rank_parties(sum.holders);
    locks.push_back(std::move(sum.lock));
  }
  std::ranges::sort(locks, {}, [](const ContendedLock& lock) { return std::pair(~lock.time_ns, lock.address); });
  return locks;
}

}  // namespace unspool::profile
