#include "agent/agent.h"

#include <linux/capability.h>
#include <malloc.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <utility>

#include "agent/scope_sampler.h"
#include "agent/shipper.h"
#include "agent/wait_poller.h"
#include "agent/window_clock.h"
#include "agent/window_sink.h"
#include "collect/collector.h"
#include "sources/bpf/kernel_names.h"
#include "sources/live/live_events.h"
#include "sources/live/target.h"
#include "support/failure.h"
#include "support/privilege.h"
#include "symbols/frame_namer.h"

namespace unspool::agent {
namespace {

constexpr uint64_t longest_drain_interval = 500 * millisecond;
constexpr uint64_t prompt_drain_interval = 125 * millisecond;
constexpr uint64_t shortest_drain_interval = 100 * millisecond;
constexpr size_t usual_batch_size = 128;
constexpr uint64_t profile_lifetime = 600 * second;  // it keeps deleted binaries on the disk
constexpr uint32_t seconds_per_hour = 3600;
// A chapter is a run of windows that share their rows of stacks and frames. The store drops whole chapters.
constexpr uint64_t least_chapters_per_store = 8;

store::SampleRow first_window(const AgentOptions& options) {
  std::random_device random;
  store::SampleRow row = {.agent = std::uniform_int_distribution<uint64_t>()(random),
                          .host = options.host,
                          .frequency_hz = options.frequency_hz};
  for (const auto& [key, value] : options.labels) {
    row.label_keys.push_back(key);
    row.label_values.push_back(value);
  }
  return row;
}

// One thread drains and unwinds: at this rate the rings hold seconds.
class Agent {
 public:
  Agent(const AgentOptions& options, const Warn& warn)
      : options_(options),
        warn_(warn),
        target_(
            {.cgroup = options.cgroup, .whole_machine = options.cgroup.empty(), .duration_ns = options.duration_ns}),
        claim_(options.store),
        store_(options.store, store::Database::Access::write, warn),
        shipper_(options, store_, warn),
        sampler_(target_.scope(),
                 {.engine = options.engine, .frequency_hz = options.frequency_hz, .is_continuous = true}, warn),
        window_(first_window(options)) {}

  void run() {
    if (options_.off_cpu) start_polling();
    target_.start({});
    do {
      drain(false);
      if (is_round_due()) poll_waits();
      if (sampler_.follow_cgroup()) engine_started_ = WindowClock::Reading::now();
    } while (wait());
    sampler_.engine().stop();
    sampler_.finish();
    drain(true);
  }

 private:
  // Until a drain is due. False once the agent is to end.
  bool wait() {
    const auto until = [](uint64_t time_ns) { return time_ns - std::min(time_ns, now_ns()); };
    const uint64_t interval_ns = events_.needs_low_latency() ? prompt_drain_interval : longest_drain_interval;
    const uint64_t latest_ns = std::min(
        {clock_.reached_ns() + interval_ns, clock_.next_end_ns(), poller_ ? poller_->next_round_ns() : UINT64_MAX});
    const uint64_t earliest_ns = std::min(clock_.reached_ns() + shortest_drain_interval, latest_ns);
    const std::vector<int> descriptors = sampler_.engine().descriptors();
    if (!target_.wait(descriptors, until(latest_ns))) return false;
    // A perf ring stays readable until it is polled, so what comes meanwhile would cause a further, empty drain.
    return until(earliest_ns) == 0 || (target_.wait({}, until(earliest_ns)) && target_.wait(descriptors, 0));
  }

  // Closes each window that has ended once the events up to its end are collected, and before any later one is.
  void drain(bool is_last) {
    const WindowClock::Reading now = WindowClock::Reading::now();
    std::vector<sources::Event> events;
    events.reserve(usual_batch_size);
    sampler_.engine().drain(events);
    if (engine_started_) skip_engine_start(*std::exchange(engine_started_, std::nullopt), events);
    if (sampler_.is_out()) {
      clock_.skip_until(now);
    } else {
      clock_.watch_until(now, events);
    }
    if (is_last) clock_.cut();
    const std::vector<WindowClock::Window> ended = clock_.take_ended();
    // A loss may have no time. Buffers are fullest just before a drain.
    for (sources::Event& event : events) {
      if (event.time_ns == 0 && !ended.empty() && std::holds_alternative<sources::Lost>(event.what))
        event.time_ns = ended.back().end_ns;
    }
    for (const WindowClock::Window& window : ended) {
      take(events_.add(std::exchange(events, {}), window.end_ns));
      take(is_last && window.end_ns == now.time_ns ? events_.finish() : events_.catch_up());
      close_window(window);
    }
    if (!is_last) take(events_.add(std::move(events), now.time_ns));
  }

  // An engine begins to sample at some time while it starts.
  void skip_engine_start(WindowClock::Reading started, std::span<const sources::Event> events) {
    uint64_t time_ns = started.time_ns;
    for (const sources::Event& event : events) {
      if (std::holds_alternative<sources::Sampled>(event.what)) time_ns = std::min(time_ns, event.time_ns - 1);
    }
    clock_.skip_until({time_ns, started.unix_ns - (started.time_ns - time_ns)});
  }

  void take(std::span<sources::Event> events) {
    if (events.empty()) return;
    if (poller_) poller_->follow(events);
    collector_.add(events);
    collector_.flush();
  }

  void start_polling() {
    collector_.profile().run.events.push_back(profile::Event::off_cpu(WaitPoller::frequency_hz));
    poller_.emplace(target_.scope(), cgroups_, window_.agent);
    if (!has_capability(CAP_SYS_PTRACE)) {
      warn_(fmt::format("The waits of other users' processes have no stacks: reading those needs {}.",
                        privilege_to_get("CAP_SYS_PTRACE")));
    }
  }

  // As of the last drain, so that the poller knows of the threads that there are.
  bool is_round_due() const { return poller_ && poller_->next_round_ns() <= clock_.reached_ns(); }

  void poll_waits() {
    const auto id = static_cast<profile::EventId>(collector_.profile().run.events.size() - 1);
    take(events_.catch_up());
    poller_.value().run_round([&](sources::Event& wait, const std::function<bool()>& has_not_run) {
      collector_.add(events_.describe_for(wait));
      collector_.add_blocked_thread(wait, id, has_not_run);
    });
    collector_.flush();
  }

  profile::Run describe_run() const {
    profile::Run run;
    sampler_.engine().describe(run);
    return run;
  }

  symbols::FrameNamer make_namer() {
    // A receiver of OTLP needs names, and a binary may be out of reach by the time that its window is shipped.
    using Files = symbols::FrameNamer::Files;
    return {options_.otlp_url ? Files::all : Files::unidentified,
            [this](uint64_t address) { return (kernel_ ? *kernel_ : kernel_.emplace()).find(address); }};
  }

  // The profile only grows, so it starts again from time to time.
  void limit_memory() {
    constexpr size_t most_rows = 1 << 17;
    constexpr size_t most_modules = 512;
    const profile::Profile& profile = collector_.profile();
    // In units of a stack's memory.
    const size_t rows = profile.stacks.size() + 4 * (profile.frames.size() + profile.threads.size());
    if (rows > most_rows || profile.modules.size() > most_modules || now_ns() - cleared_ns_ > profile_lifetime) {
      collector_.clear_profile();
      sink_.forget_profile();
      namer_ = make_namer();
      cleared_ns_ = now_ns();
      malloc_trim(0);
    }
    events_.modules().release_pages();
  }

  // A window that was not watched says only what was lost in it.
  void close_window(const WindowClock::Window& window) {
    sink_.name_generated_code();
    const uint64_t lost = collector_.counts().lost;
    window_.time = window.time;
    window_.duration_ms = window.duration_ms;
    window_.lost =
        std::exchange(unsaved_, 0) + sampler_.take_missed_samples() + lost - std::exchange(lost_before_, lost);
    if (window.duration_ms == 0) window_.lost += sink_.windows().discard();
    if (window.duration_ms == 0 && window_.lost == 0) return;
    if (shipper_.take_wish_for_chapter() || is_chapter_over()) {
      if (window_.time / seconds_per_hour != chapter_time_ / seconds_per_hour) kernel_.reset();  // modules come and go
      sink_.windows().forget_emitted_rows();
      chapter_time_ = window_.time;
      chapter_bytes_ = 0;
    }
    namer_.name_new_frames(collector_.builder(), collector_.origins());
    save(sink_.windows().finish(collector_.profile(), window_));
    ++window_.window;
    report_new_notes();
    limit_memory();
  }

  bool is_chapter_over() const {
    return chapter_bytes_ == 0 || chapter_bytes_ > options_.most_bytes / least_chapters_per_store ||
           window_.time / seconds_per_hour != chapter_time_ / seconds_per_hour ||
           (window_.time - chapter_time_) * second > options_.retain_ns / least_chapters_per_store;
  }

  void save(const store::Rows& rows) {
    const auto retained = static_cast<uint32_t>(std::min<uint64_t>(options_.retain_ns / second, window_.time));
    store::LocalStore::Dropped dropped;
    try {
      chapter_bytes_ +=
          store_.append(rows, chapter_bytes_ == 0, {options_.most_bytes, window_.time - retained}, dropped);
    } catch (const Failure& failure) {
      chapter_bytes_ = 0;  // later windows must not rely on this one
      for (const store::SampleRow& row : rows.samples)
        unsaved_ += std::accumulate(row.counts.begin(), row.counts.end(), row.lost);
      warn_(fmt::format("A window is lost: {}.", failure.what()));
    }
    shipper_.notify_of_window();
    if (dropped.windows == 0) return;
    warn_(fmt::format("The oldest {} windows, with {} samples, were dropped before they were shipped: {}.",
                      dropped.windows, dropped.samples,
                      dropped.for_room ? "the store has reached --max-size" : "they are older than --retain"));
  }

  void report_new_notes() {
    profile::Run run = describe_run();
    for (const std::string& note : run.notes) {
      if (std::ranges::count(notes_, note) == 0) warn_(note);
    }
    notes_ = std::move(run.notes);
  }

  const AgentOptions& options_;
  const Warn& warn_;
  sources::Target target_;
  store::LocalStore::Claim claim_;
  store::LocalStore store_;
  Shipper shipper_;
  WindowClock clock_{options_.window_ns, WindowClock::Reading::now()};
  ScopeSampler sampler_;
  std::optional<WindowClock::Reading> engine_started_ = WindowClock::Reading::now();  // until its first drain
  std::optional<sources::RunningKernel> kernel_;
  symbols::FrameNamer namer_ = make_namer();
  sources::LiveEvents events_{
      target_.scope(), [this](pid_t pid, const TickLayout& layout) { sampler_.engine().copy_at_ticks(pid, layout); }};
  CgroupNames cgroups_{target_.scope().path};
  WindowSink sink_{collector_, cgroups_};
  collect::Collector collector_{describe_run(), sink_, {.start_ns = clock_.reached_ns(), .is_live = true}};
  std::optional<WaitPoller> poller_;
  uint64_t cleared_ns_ = now_ns();
  uint64_t lost_before_ = 0;
  store::SampleRow window_;
  uint32_t chapter_time_ = 0;
  uint64_t chapter_bytes_ = 0;  // 0 while the store has nothing of the chapter
  uint64_t unsaved_ = 0;        // samples, which the next window counts as lost
  std::vector<std::string> notes_;
};

}  // namespace

void run_agent(const AgentOptions& options, const Warn& warn) {
  // A sample's copy comes and goes; the heap is trimmed when the profile is cleared instead.
  mallopt(M_TRIM_THRESHOLD, 32 << 20);
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
  Agent(options, warn).run();
}

}  // namespace unspool::agent
