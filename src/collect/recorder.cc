#include "collect/recorder.h"

#include <fmt/core.h>
#include <malloc.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <future>

#include "collect/event_queue.h"
#include "sources/bpf/crash_watcher.h"
#include "sources/live/command_lines.h"
#include "sources/live/live_events.h"
#include "sources/live/running_processes.h"
#include "sources/live/thread_priority.h"
#include "support/clock.h"
#include "support/failure.h"
#include "support/numbers.h"
#include "support/status_line.h"

namespace unspool::collect {
namespace {

constexpr uint64_t queue_byte_limit = 48 << 20;
constexpr uint64_t longest_drain_interval = 100 * millisecond;
constexpr uint64_t shortest_drain_interval = millisecond;
constexpr uint64_t flush_interval = second;
constexpr uint64_t naming_interval = 200 * millisecond;  // which dates the lines of perf maps
constexpr uint64_t cpu_reading_interval = 250 * millisecond;

std::string status_text(uint64_t elapsed_ns, const SampleCounts& counts) {
  std::string line =
      fmt::format("unspool: {:.1f} s, {} samples", static_cast<double>(elapsed_ns) / second, counts.samples);
  if (counts.samples > 0) line += fmt::format(", {}% complete", counts.complete * 100 / counts.samples);
  if (counts.lost > 0) line += fmt::format(", {} lost", counts.lost);
  return line + "; Ctrl-C stops";
}

// The calling thread only drains the engine. A second one unwinds, names and writes.
class Recorder {
 public:
  Recorder(const RecordOptions& options, profile::Sink& sink, const NameFrames& name_frames)
      : sink_(sink),
        target_(options.target),
        engine_(options.start_engine(target_.scope(), options.sampling)),
        collector_(
            describe_start(), sink,
            {start_ns_, options.sampling.tables, /*is_live=*/true, name_frames, nullptr, /*times_unwinding=*/true}) {
    collector_.flush();  // so that a recording says that it is unfinished, however soon it is cut off
  }

  RecordResult run() {
    malloc_trim(0);  // loading a BPF program takes megabytes for a moment
    target_.start(engine_->environment());
    engine_->await_start();
    std::future<void> collecting = std::async(std::launch::async, [this] { collect(); });
    try {
      drain_while([&] { return collecting.wait_for(std::chrono::seconds(0)) != std::future_status::ready; });
    } catch (...) {
      queue_.close();
      throw;
    }
    const uint64_t end_ns = now_ns();
    queue_.close();
    try {
      collecting.get();
    } catch (const Failure&) {
      target_.abandon();
      throw;
    }

    collector_.add(events_.finish());
    collector_.finish(end_ns);
    add_unseen_crash(end_ns);
    describe_end(end_ns);
    flush(end_ns);
    sink_.end();
    const int exit_status = target_.finish();
    const std::span<const binary::Origin> origins = collector_.origins();
    return {exit_status,
            collector_.counts(),
            target_.cpu_ns(),
            start_ns_,
            {origins.begin(), origins.end()},
            std::move(collector_.profile())};
  }

 private:
  profile::Run describe_start() const {
    profile::Run run = {.target = target_.description(),
                        .start_unix_ns = now_ns(CLOCK_REALTIME) - (now_ns() - start_ns_),
                        .trace = engine_->trace()};
    engine_->describe(run);
    run.notes.emplace_back(
        "The recording is unfinished: it is still being written, or was cut off and lacks its last second. 'unspool "
        "symbolize' then adds lines and inlined calls.");
    return run;
  }

  // Without a stack, the command's status still has the signal.
  void add_unseen_crash(uint64_t end_ns) {
    const target::Child* command = target_.command();
    if (command == nullptr || command->fatal_signal() == 0) return;
    const auto pid = static_cast<uint32_t>(command->pid());
    if (collector_.crashes().has(pid)) return;
    const profile::ThreadId thread = collector_.builder().thread({pid, pid, command->last_name()});
    collector_.crashes().add({.time_ns = end_ns - start_ns_, .thread = thread, .ending = Ending::stack_unreadable},
                             {command->fatal_signal()});
  }

  void copy_at_ticks(pid_t pid, const TickLayout& layout) {
    engine_->copy_at_ticks(pid, layout);
    crash_watcher_.copy_at_ticks(pid, layout);
  }

  void describe_end(uint64_t end_ns) {
    profile::Run& run = collector_.profile().run;
    run.notes.clear();
    engine_->describe(run);
    collector_.crashes().restore_event();
    const std::vector<sources::Weight> counted = engine_->counted();
    if (run.main_event().kind == profile::Event::Kind::cpu_time && (counted.empty() || counted[0].event != 0))
      account_for_cpu_time(end_ns);
    for (const sources::Weight& total : counted) account_for_event(end_ns, total);
    if (const SampleCounts& counts = collector_.counts(); counts.thinned > 0) {
      sources::add_note(run,
                        "The recorder was short of CPU time, so it unwound {} of the {} samples, picked at random, and "
                        "they count for all.",
                        counts.samples - counts.thinned, counts.samples);
    }
    if (const auto& calls = collector_.calls(); calls && calls->untimed_count() > 0) {
      sources::add_note(run, "Calls that have no time because events were lost while they ran: {}.",
                        calls->untimed_count());
    }
    if (const auto note = target_.note_on_survivors()) run.notes.push_back(*note);
    crash_watcher_.describe(run);
    collector_.note_what_was_not_read();
  }

  void drain_while(const std::function<bool()>& is_collecting) {
    sources::ThreadPriority priority(sources::own_thread_id());
    const bool may_raise = priority.raise();  // busy targets must not keep the rings from being drained
    std::vector<sources::Event> events;
    uint64_t begun_ns = 0;
    const auto drain = [&] {
      while (holds_target_ && !queue_.await_room(queue_byte_limit / 2) && is_collecting()) {
      }
      begun_ns = now_ns();
      if (may_raise) pace_collector(begun_ns);
      engine_->drain(events);
      crash_watcher_.drain(events);
      target_.follow(events, *engine_);
      if (begun_ns >= next_cpu_reading_ns_) read_cpu_time(events);
      queue_.push(events, begun_ns);
    };
    // The pause comes second: a BPF ring stays readable until it has once been seen empty.
    const auto wait = [&] {
      std::vector<int> descriptors = engine_->descriptors();
      crash_watcher_.add_descriptor(descriptors);
      if (!target_.wait(descriptors, longest_drain_interval)) return false;
      const bool is_too_soon = now_ns() - begun_ns < shortest_drain_interval;
      return !is_too_soon || target_.wait({}, shortest_drain_interval);
    };
    do {
      drain();
    } while (wait() && is_collecting());
    charged_ns_ = std::max(sources::read_cpu_time_ns(target_.scope()), start_cpu_ns_) - start_cpu_ns_;
    engine_->stop();
    next_cpu_reading_ns_ = 0;
    drain();
    collector_priority_.reset();
  }

  // The collector runs ahead of the machine's other work only while it would otherwise fall behind. It is put back when
  // it is idle, and so holds no lock that this thread needs.
  void pace_collector(uint64_t now) {
    const EventQueue::Pace pace = queue_.pace(now);
    if (pace == EventQueue::Pace::behind && collector_tid_ != 0) {
      behind_at_ns_ = now;
      if (!collector_priority_) collector_priority_.emplace(collector_tid_).raise();
    }
    if (pace == EventQueue::Pace::idle && now - behind_at_ns_ > second) collector_priority_.reset();
  }

  // With thousands of events a reading takes milliseconds, so readings are kept to 1% of the time.
  void read_cpu_time(std::vector<sources::Event>& events) {
    const uint64_t time_ns = now_ns();
    const uint64_t own_cpu_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
    if (const std::optional<uint64_t> used = engine_->cpu_ns())
      events.push_back({time_ns, 0, 0, sources::CpuUsed{*used}});
    next_cpu_reading_ns_ =
        time_ns + std::max(cpu_reading_interval, 100 * (now_ns(CLOCK_THREAD_CPUTIME_ID) - own_cpu_ns));
  }

  void collect() {
    collector_tid_ = sources::own_thread_id();
    sink_.begin();
    StatusLine status;
    sources::CommandLines command_lines;
    uint64_t flushed_ns = 0;
    uint64_t named_ns = 0;
    for (bool last = false; !last;) {
      EventQueue::Batch batch = queue_.take();
      last = batch.last;
      command_lines.add_to(batch.events);
      collector_.add(events_.add(std::move(batch.events), batch.complete_until));
      const uint64_t now = now_ns();
      if (status.is_due()) status.show(status_text(now - start_ns_, collector_.counts()));
      if (now - flushed_ns >= flush_interval) {
        collector_.add(events_.catch_up());
        flush(now);
        flushed_ns = named_ns = now;
      } else if (now - named_ns >= naming_interval) {
        collector_.name_new_frames();
        named_ns = now;
      }
    }
  }

  // The scheduler's account is exact, but leaves out processes that nobody in the scope has waited for. The engine's
  // has those, but also the time that a hypervisor took, and it lacks part of each process's exit.
  uint64_t used_cpu_ns() {
    const uint64_t charged_ns = std::max(target_.cpu_ns(), charged_ns_);
    const uint64_t sampled_ns = collector_.sampled_cpu_ns();
    if (charged_ns > 0 && charged_ns + charged_ns / 10 + collector_.profile().run.main_event().period > sampled_ns)
      return charged_ns;
    return engine_->cpu_ns().value_or(sampled_ns + engine_->missed_ns());
  }

  void account_for_cpu_time(uint64_t end_ns) {
    const uint64_t used_ns = used_cpu_ns();
    if (!collector_.add_unsampled(end_ns, used_ns)) return;
    std::string causes = engine_->blind_spots();
    if (collector_.counts().lost > 0) causes = "lost samples, " + causes;
    profile::Run& run = collector_.profile().run;
    if (!run.notes.empty()) causes = "what is noted above, " + causes;
    sources::add_note(run, "The samples cover {}% of the {:.2f} s of CPU time used. The rest is shown as {}: {}.",
                      collector_.sampled_cpu_ns() * 100 / used_ns, static_cast<double>(used_ns) / second,
                      unsampled_name, causes);
  }

  void account_for_event(uint64_t end_ns, sources::Weight counted) {
    const uint64_t sampled = collector_.add_unsampled(end_ns, counted);
    profile::Run& run = collector_.profile().run;
    const profile::Event& event = run.events[counted.event];
    if (sampled + sampled / 100 + event.period >= counted.weight) return;
    sources::add_note(run, "The samples of {} cover {} of its count. The rest is shown as {}: {}.", event.name,
                      percent(sampled, counted.weight), unsampled_name,
                      collector_.counts().lost > 0
                          ? "samples were lost, so the shares may be skewed; take fewer with -c"
                          : "what followed each thread's last sample");
  }

  void flush(uint64_t now) {
    profile::Run& run = collector_.profile().run;
    run.duration_ns = now - start_ns_;
    run.lost = collector_.counts().lost;
    run.trace = engine_->trace();
    if (const auto& calls = collector_.calls(); calls && run.trace) {
      calls->add_totals_to(run.trace->functions);
      run.trace->overhead_ns += calls->mean_hold_ns();
    }
    collector_.flush();
  }

  profile::Sink& sink_;
  sources::Target target_;
  std::unique_ptr<sources::Engine> engine_;
  const uint64_t start_cpu_ns_ = sources::read_cpu_time_ns(target_.scope());
  const uint64_t attached_ns_ = now_ns();
  sources::CrashWatcher crash_watcher_{target_.scope(), *engine_};
  // A running target is sampled while the crash watcher loads. A command starts only after that.
  const uint64_t start_ns_ = target_.command() != nullptr ? now_ns() : attached_ns_;
  Collector collector_;
  // Nothing is then dropped here. The engine is drained later instead.
  const bool holds_target_ = engine_->holds_target();
  sources::LiveEvents events_{target_.scope(), std::bind_front(&Recorder::copy_at_ticks, this),
                              /*hides_sampler=*/holds_target_};
  EventQueue queue_{holds_target_ ? UINT64_MAX : queue_byte_limit};
  std::atomic<pid_t> collector_tid_ = 0;
  std::optional<sources::ThreadPriority> collector_priority_;
  uint64_t behind_at_ns_ = 0;
  uint64_t charged_ns_ = 0;
  uint64_t next_cpu_reading_ns_ = start_ns_ + cpu_reading_interval;
};

}  // namespace

RecordResult record(const RecordOptions& options, profile::Sink& sink, const NameFrames& name_frames) {
  // Stack copies come and go by the megabyte. Giving that memory back each time would cost more than unwinding.
  mallopt(M_TRIM_THRESHOLD, queue_byte_limit);
  mallopt(M_MMAP_THRESHOLD, queue_byte_limit / 4);
  return Recorder(options, sink, name_frames).run();
}

}  // namespace unspool::collect
