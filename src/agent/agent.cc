#include "agent/agent.h"

#include <malloc.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <utility>

#include "agent/scope_sampler.h"
#include "agent/shipper.h"
#include "agent/window_sink.h"
#include "binary/kernel_symbols.h"
#include "collect/collector.h"
#include "sources/live/live_events.h"
#include "sources/live/target.h"
#include "support/failure.h"
#include "symbols/frame_namer.h"

namespace unspool::agent {
namespace {

constexpr uint64_t longest_drain_interval = 500 * millisecond;
constexpr uint64_t shortest_drain_interval = 100 * millisecond;
constexpr uint64_t profile_lifetime = 600 * second;  // it keeps deleted binaries on the disk
constexpr uint32_t seconds_per_hour = 3600;
// A chapter is a run of windows that share their rows of stacks and frames. The store drops whole chapters.
constexpr uint64_t least_chapters_per_store = 8;

uint32_t unix_time() { return static_cast<uint32_t>(now_ns(CLOCK_REALTIME) / second); }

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
    target_.start({});
    for (bool goes_on = true; goes_on;) {
      const uint64_t start_ns = now_ns();
      const uint64_t end_ns = start_ns + options_.window_ns;
      window_.time = unix_time();
      while (goes_on && now_ns() < end_ns) {
        const auto at_most = [&](uint64_t interval) { return std::min(interval, end_ns - std::min(end_ns, now_ns())); };
        goes_on =
            target_.wait({}, at_most(shortest_drain_interval)) &&
            target_.wait(sampler_.engine().descriptors(), at_most(longest_drain_interval - shortest_drain_interval));
        if (!goes_on) sampler_.engine().stop();
        drain();
        if (goes_on) sampler_.follow_cgroup();
      }
      window_.duration_ms = static_cast<uint32_t>((now_ns() - start_ns) / millisecond);
      close_window(!goes_on);
    }
  }

 private:
  void drain() {
    const uint64_t begun_ns = now_ns();
    std::vector<sources::Event> events;
    sampler_.engine().drain(events);
    collector_.add(events_.add(std::move(events), begun_ns));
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
    return {options_.otlp_url ? Files::all : Files::unidentified, [this](uint64_t address) {
              if (!kernel_) kernel_.emplace(read_file("/proc/kallsyms").value_or(""));
              return kernel_->find(address);
            }};
  }

  // The profile only grows, so it starts again from time to time.
  void limit_memory() {
    constexpr size_t most_rows = 1 << 18;
    constexpr size_t most_modules = 512;
    const profile::Profile& profile = collector_.profile();
    // In units of a stack's memory.
    const size_t rows = profile.stacks.size() + 4 * (profile.frames.size() + profile.threads.size());
    if (rows > most_rows || profile.modules.size() > most_modules || now_ns() - cleared_ns_ > profile_lifetime) {
      collector_.clear_profile();
      sink_.forget_profile();
      namer_ = make_namer();
      cleared_ns_ = now_ns();
    }
    events_.modules().release_pages();
    malloc_trim(0);
  }

  void close_window(bool is_last) {
    if (shipper_.take_wish_for_chapter() || is_chapter_over()) {
      if (window_.time / seconds_per_hour != chapter_time_ / seconds_per_hour) kernel_.reset();  // modules come and go
      sink_.windows().forget_emitted_rows();
      chapter_time_ = window_.time;
      chapter_bytes_ = 0;
    }
    if (is_last) sampler_.finish();
    collector_.add(is_last ? events_.finish() : events_.catch_up());
    collector_.flush();
    namer_.name_new_frames(collector_.builder(), collector_.origins());
    const uint64_t lost = collector_.counts().lost;
    window_.lost =
        std::exchange(unsaved_, 0) + sampler_.take_missed_samples() + lost - std::exchange(lost_before_, lost);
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
    if (!rows.samples.empty()) shipper_.notify_of_window();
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
  ScopeSampler sampler_;
  std::optional<binary::KernelSymbols> kernel_;
  symbols::FrameNamer namer_ = make_namer();
  sources::LiveEvents events_{
      target_.scope(), [this](pid_t pid, const TickLayout& layout) { sampler_.engine().copy_at_ticks(pid, layout); }};
  WindowSink sink_{target_.scope().path};
  collect::Collector collector_{describe_run(), sink_, {.is_live = true}};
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
  // A sample's copy comes and goes; the heap is trimmed once a window instead.
  mallopt(M_TRIM_THRESHOLD, 32 << 20);
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
  Agent(options, warn).run();
}

}  // namespace unspool::agent
