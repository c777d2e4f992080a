#include "agent/wait_poller.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "agent/window_clock.h"
#include "sources/live/running_processes.h"
#include "sources/live/stopped_thread.h"
#include "sources/live/thread_status.h"
#include "support/clock.h"

namespace unspool::agent {
namespace {

constexpr uint64_t period_ns = second / WaitPoller::frequency_hz;
constexpr uint64_t stack_copy_size = 256 << 10;

// Keeps the calling thread off one CPU for as long as it exists, if it may use another.
class AwayFromCpu {
 public:
  explicit AwayFromCpu(int cpu) {
    if (sched_getaffinity(0, sizeof allowed_, &allowed_) != 0) return;
    cpu_set_t others = allowed_;
    CPU_CLR(cpu, &others);
    has_moved_ = sched_setaffinity(0, sizeof others, &others) == 0;
  }
  AwayFromCpu(const AwayFromCpu&) = delete;
  AwayFromCpu& operator=(const AwayFromCpu&) = delete;
  ~AwayFromCpu() {
    if (has_moved_) sched_setaffinity(0, sizeof allowed_, &allowed_);
  }

 private:
  cpu_set_t allowed_ = {};
  bool has_moved_ = false;
};

}  // namespace

WaitPoller::WaitPoller(sources::Scope scope, CgroupNames& cgroups, uint64_t seed)
    : scope_(std::move(scope)),
      cgroups_(cgroups),
      random_(seed),
      period_start_ns_(now_ns()),
      next_round_ns_(period_start_ns_ + random_() % period_ns) {}

void WaitPoller::follow(std::span<const sources::Event> events) {
  for (const sources::Event& event : events) {
    const Thread thread = {static_cast<pid_t>(event.pid), static_cast<pid_t>(event.tid)};
    if (std::holds_alternative<sources::Forked>(event.what) || std::holds_alternative<sources::Renamed>(event.what))
      add(thread);
    if (std::holds_alternative<sources::Exited>(event.what)) remove(thread.tid);
  }
}

// A thread that shares our CPU cannot run while we look. Its short waits would end and no new one begin, so it would
// seldom be seen blocked. It is looked at from another CPU, once it has had time to catch up.
void WaitPoller::run_round(const TakeWait& take) {
  const uint64_t periods = take_due_periods();
  if (now_ns() >= next_listing_ns_) list_threads();
  const int own_cpu = sched_getcpu();
  std::vector<Choice> here;
  std::vector<Choice> elsewhere;
  for (const Choice& choice : choose(periods))
    (sources::read_last_cpu(choice.thread.pid, choice.thread.tid) == own_cpu ? here : elsewhere).push_back(choice);
  for (const Choice& choice : elsewhere) look_at(choice, take);
  if (here.empty()) return;
  const AwayFromCpu away(own_cpu);
  std::this_thread::sleep_for(std::chrono::nanoseconds(millisecond + random_() % millisecond));
  for (const Choice& choice : here) look_at(choice, take);
}

// They come in random order, so any of them is as likely to get a period that is left over.
std::vector<WaitPoller::Choice> WaitPoller::choose(uint64_t periods) {
  const size_t count = std::min(threads_.size(), threads_per_round);
  std::vector<Choice> chosen;
  while (chosen.size() < count) {
    const Thread thread = threads_[random_() % threads_.size()];
    if (std::ranges::none_of(chosen, [&](const Choice& choice) { return choice.thread.tid == thread.tid; }))
      chosen.push_back({thread, (periods * threads_.size() + chosen.size()) / count});
  }
  return chosen;
}

uint64_t WaitPoller::take_due_periods() {
  const uint64_t time_ns = now_ns();
  if (time_ns > next_round_ns_ + stall_ns) period_start_ns_ = next_round_ns_ = time_ns;
  uint64_t periods = 0;
  for (; next_round_ns_ <= time_ns; ++periods) {
    period_start_ns_ += period_ns;
    next_round_ns_ = period_start_ns_ + random_() % period_ns;
  }
  return periods;
}

// No event tells of a thread that is moved into a cgroup while it sleeps. Listing takes a fixed share of the time.
void WaitPoller::list_threads() {
  constexpr uint64_t times_as_long = 1000;
  const uint64_t own_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
  threads_.clear();
  indexes_.clear();
  for (const pid_t pid : sources::list_processes(scope_)) {
    for (const pid_t tid : target::list_threads(pid)) add({pid, tid});
  }
  next_listing_ns_ = now_ns() + times_as_long * (now_ns(CLOCK_THREAD_CPUTIME_ID) - own_ns);
}

// Our own threads are left out: the one that looks is never seen blocked.
void WaitPoller::add(Thread thread) {
  static const pid_t own_pid = getpid();
  if (thread.tid == 0 || thread.pid == own_pid) return;
  const auto [entry, is_new] = indexes_.try_emplace(thread.tid, threads_.size());
  if (is_new) threads_.emplace_back();
  threads_[entry->second] = thread;
}

void WaitPoller::remove(pid_t tid) {
  const auto found = indexes_.find(tid);
  if (found == indexes_.end()) return;
  threads_[found->second] = threads_.back();
  indexes_.at(threads_.back().tid) = found->second;
  threads_.pop_back();
  indexes_.erase(found);
}

// The first look alone decides whether it counts. Otherwise a short wait, which may end during the copy, would count
// for less, or with the stack of the next one.
void WaitPoller::look_at(const Choice& choice, const TakeWait& take) {
  const Thread thread = choice.thread;
  const uint64_t time_ns = now_ns();
  const std::optional<uint64_t> switches = sources::read_switch_count_if_blocked(thread.pid, thread.tid);
  if (!switches) return;
  const auto has_not_run = [&] { return sources::is_still_blocked(thread.pid, thread.tid, *switches); };
  std::optional<sources::Sampled> sample = sources::copy_blocked_thread(thread.pid, thread.tid, stack_copy_size);
  if (!sample || !has_not_run())
    sample = {.source = sources::StackSource::walked, .listed = {.ending = Ending::not_recorded}};
  const std::optional<uint64_t> cgroup = cgroups_.id_of_thread(thread.pid, thread.tid);
  if (!cgroup) return;
  sample->cgroup_id = *cgroup;
  sample->count = choice.periods;
  sources::Event event = {time_ns, static_cast<uint32_t>(thread.pid), static_cast<uint32_t>(thread.tid),
                          std::move(*sample)};
  take(event, has_not_run);
}

}  // namespace unspool::agent
