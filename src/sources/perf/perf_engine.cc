#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <map>
#include <set>
#include <utility>

#include "sources/bpf/bpf_copier.h"
#include "sources/engine.h"
#include "sources/live/running_processes.h"
#include "sources/live/thread_priority.h"
#include "sources/perf/command_cgroup.h"
#include "sources/perf/counters.h"
#include "sources/perf/new_cpus.h"
#include "sources/perf/perf_attributes.h"
#include "sources/perf/perf_record.h"
#include "sources/perf/perf_refusal.h"
#include "sources/perf/perf_ring.h"
#include "sources/perf/record_filter.h"
#include "sources/perf/sample_relay.h"
#include "support/clock.h"
#include "support/privilege.h"
#include "target/procfs.h"
#include "unwind/arch/architectures.h"

namespace unspool::sources {
namespace {

// One CPU's rings, and the events that write to them: one of each kind for each thread attached to, or for the cgroup
// or the machine.
struct Cpu {
  CpuRings rings;
  std::unique_ptr<SampleRelay> relay;
  std::vector<Descriptor> side_band;
  std::vector<Descriptor> ticks;
  std::vector<Descriptor> switches;
};

using EventList = std::vector<Descriptor> Cpu::*;

// Those of the engine itself, which come before the counters'.
std::vector<profile::Event> list_own_events(const PerfAttributes& attributes, uint32_t frequency_hz, bool with_bpf) {
  using profile::Event;
  if (!attributes.has_ticks()) return {};
  std::vector<Event> events = {Event::cpu_time("cpu-clock", frequency_hz)};
  if (attributes.switches) events.insert(events.end(), {Event::off_cpu(frequency_hz), Event::runnable(frequency_hz)});
  if (attributes.switches && with_bpf) events.push_back(Event::waker(frequency_hz));
  return events;
}

class PerfEngine final : public Engine {
 public:
  PerfEngine(const Scope& scope, const SamplingOptions& options, WantedEvents wanted, bool with_bpf)
      : scope_(scope),
        options_(options),
        attributes_(choose_perf_attributes(scope, options, /*copy_stacks=*/!with_bpf, wanted.has_cpu_time)),
        own_events_(list_own_events(attributes_, options.frequency_hz, with_bpf)),
        counters_(std::move(wanted.counters), scope, options, with_bpf,
                  static_cast<profile::EventId>(own_events_.size())),
        filter_({.command = scope.kind == Scope::Kind::command ? scope.first_pid() : 0,
                 .tick_period = attributes_.ticks.sample_period,
                 .waker = static_cast<profile::EventId>(own_events_.size() - 1),
                 .follows_threads = attributes_.side_band.inherit != 0,
                 .is_continuous = options.is_continuous},
                counters_) {
    if (scope.kind == Scope::Kind::process) filter_.expect_duplicates();
    if (with_bpf && scope.kind == Scope::Kind::command && wanted.has_cpu_time) {
      if (auto cgroup = CommandCgroup::create()) cgroup_ticks_.emplace(std::move(cgroup), scope.first_pid());
    }
    std::vector<int> cpus;
    for (const NewCpus::Arrival& arrival : new_cpus_.find()) {
      cpus.push_back(arrival.cpu);
      new_cpus_.accept(arrival);
    }
    if (with_bpf) copier_.emplace(cpus, options);
    std::vector<CpuRings> all_rings = create_rings(cpus);
    needs_relays_ = !with_bpf && options.frequency_hz != 0 && !options.is_continuous && !attributes_.switches &&
                    counters_.empty() && !ThreadPriority(own_thread_id()).raise();
    for (CpuRings& rings : all_rings) add_cpu(std::move(rings), cpus.size());
    switch (scope.kind) {
      case Scope::Kind::command: attach_to_command(cpus); break;
      case Scope::Kind::process: attach_to_threads(cpus, scope.pids); break;
      case Scope::Kind::cgroup:
      case Scope::Kind::machine: attach_to_cpus(cpus); break;
    }
    describe_running_processes();
  }

  std::vector<int> descriptors() const override {
    std::vector<int> result;
    if (copier_) result.push_back(copier_->descriptor());
    for (const auto& [number, cpu] : cpus_) {
      result.push_back(cpu.rings.side_band->descriptor());
      if (cpu.rings.samples) result.push_back(cpu.relay ? cpu.relay->descriptor() : cpu.rings.samples->descriptor());
    }
    return result;
  }

  void drain(std::vector<Event>& events) override {
    std::ranges::move(std::exchange(pending_, {}), std::back_inserter(events));
    const RecordLayout side_band = {.sample_type = attributes_.side_band.sample_type, .may_have_build_ids = false};
    for (auto& entry : cpus_) {
      Cpu& cpu = entry.second;
      cpu.rings.side_band->drain([&](const Region& record) {
        filter_.take_side_band(parse_record(record, side_band), cpu.rings.cpu, events);
      });
      if (cpu.rings.samples) drain_samples(cpu, events);
    }
    if (copier_)
      copier_->drain([&](ParsedRecord record, int cpu) { filter_.take_sample(std::move(record), cpu, events); });
    report_losses(events);
    filter_.end_drain();
    if (stopped_ || now_ns() < next_check_ns_) return;
    if (attributes_.switches && filter_.uses_cgroup_ticks() && !options_.has_chosen_frequency) {
      for (const auto& [number, cpu] : cpus_) cgroup_ticks_->pace(number, sum_of(cpu.switches).count);
      if (has_slowed_ticks()) filter_.expect_slowed_ticks();
    }
    check_coverage(events);
  }

  void copy_at_ticks(pid_t pid, const TickLayout& layout) override {
    if (copier_) copier_->copy_at_ticks(pid, layout);
  }

  void stop() override {
    for (const EventList list : {&Cpu::ticks, &Cpu::switches}) control(list, PERF_EVENT_IOC_DISABLE);
    for (auto& [number, cpu] : cpus_) {
      if (cpu.relay) cpu.relay->stop();
    }
    counters_.stop();
    if (copier_) copier_->stop();
    if (cgroup_ticks_) cgroup_ticks_->stop();
    stopped_ = true;
  }

  std::optional<uint64_t> cpu_ns() const override {
    if (scope_.kind == Scope::Kind::machine || filter_.has_duplicates()) return std::nullopt;  // idle time would count
    if (scope_.kind == Scope::Kind::cgroup) return closed_.count + total(&Cpu::ticks).count;   // as for CgroupTicks
    return closed_.running_ns + total(&Cpu::ticks).running_ns + (cgroup_ticks_ ? cgroup_ticks_->running_ns() : 0);
  }

  std::vector<Weight> counted() const override {
    std::vector<Weight> totals = counters_.counted();
    if (filter_.has_duplicates()) std::ranges::for_each(totals, [](Weight& total) { total.weight = 0; });
    return totals;
  }

  // A lost sample may also have been one of a switch or a counter.
  uint64_t missed_ns() const override {
    return filter_.throttled_ns() +
           (attributes_.switches || !counters_.empty() ? 0 : filter_.samples_lost() * attributes_.ticks.sample_period);
  }

  void describe(profile::Run& run) const override {
    run.engine = copier_ ? "bpf" : "perf";
    run.events = own_events_;
    counters_.describe(run, counters_.empty() ? 0 : total(&Cpu::side_band).running_ns);
    if (attributes_.ticks.sample_period != 0 && !attributes_.samples_kernel()) {
      add_note(run, "Time in the kernel has no stacks: sampling it needs {}.", privilege_to_get("CAP_PERFMON"));
    }
    if (options_.off_cpu && !attributes_.switches) {
      add_note(run, "Time off the CPU is left out: --off-cpu needs {}.", privilege_to_get("CAP_PERFMON"));
    }
    if (attributes_.switches && !copier_) {
      run.notes.emplace_back(
          "Only the bpf engine sees who ends a wait. Here a wait also includes the time from its end to the next run.");
    }
    if (filter_.throttled_ns() > 0) {
      run.notes.emplace_back("The kernel throttled sampling at times, by kernel.perf_event_max_sample_rate; lower -F.");
    }
    if (has_slowed_ticks()) {
      run.notes.emplace_back(
          "Where threads switched very often, CPU time was sampled less often, and each sample counts for more. "
          "-F keeps the rate.");
    }
    if (copier_ && copier_->has_thinned()) {
      run.notes.emplace_back("Very large stacks were copied less often, and each copy counts for more samples.");
    }
    for (const auto& [cpu, refusal] : refusals_) add_note(run, "CPU {} is not sampled: {}.", cpu, refusal);
    if (filter_.side_band_lost() > 0) {
      add_note(
          run,
          "{} records of mappings, threads and switches were lost, so some frames and waits may be unknown or wrong.",
          filter_.side_band_lost());
    }
  }

 private:
  bool has_slowed_ticks() const { return cgroup_ticks_ && cgroup_ticks_->has_slowed(); }

  // Tracepoints come in bursts.
  std::vector<CpuRings> create_rings(const std::vector<int>& cpus) const {
    constexpr uint32_t counters_hz = 10'000;
    const bool has_counters = counters_.needs_sample_rings();
    return create_cpu_rings(cpus, std::max(options_.frequency_hz, has_counters ? counters_hz : 0),
                            /*for_samples=*/!copier_ || has_counters);
  }

  void add_cpu(CpuRings rings, size_t cpu_count) {
    Cpu cpu = {std::move(rings)};
    if (needs_relays_) {
      const uint64_t capacity = std::clamp<uint64_t>(std::bit_floor((64U << 20) / cpu_count), 1 << 20, 8 << 20);
      cpu.relay = std::make_unique<SampleRelay>(*cpu.rings.samples, layout_of(attributes_.ticks), capacity);
    }
    const int number = cpu.rings.cpu;
    cpus_.emplace(number, std::move(cpu));
  }

  // With a cgroup, the threads' own timers are inherited all the same, but stay off for as long as it holds them all.
  void attach_to_command(const std::vector<int>& cpus) {
    const auto open_on = [&](int cpu) { return open_cgroup_ticks(cpu); };
    if (cgroup_ticks_ && cgroup_ticks_->await_move() && std::ranges::all_of(cpus, open_on)) {
      attributes_.ticks.enable_on_exec = 0;
      filter_.start_cgroup_ticks();
    } else {
      cgroup_ticks_.reset();
    }
    if (!open_events(cpus, scope_.first_pid(), 0)) throw explain_perf_refusal(errno, 0);
    attributes_.side_band.enable_on_exec = attributes_.ticks.enable_on_exec = 0;  // for CPUs that come later
    if (attributes_.switches) attributes_.switches->enable_on_exec = 0;
    counters_.enable_later_ones_at_once();
  }

  // Threads that start from here on inherit the events; list again until none has started from a thread without them.
  // The `required` processes must not refuse.
  void attach_to_threads(const std::vector<int>& cpus, std::span<const pid_t> required) {
    constexpr int max_rounds = 8;
    std::set<pid_t> attached;
    size_t before = SIZE_MAX;
    for (int round = 0; round < max_rounds && attached.size() != before; ++round) {
      before = attached.size();
      std::vector<pid_t> processes = target::list_process_trees(scope_.pids);
      processes.insert(processes.end(), filter_.started_processes().begin(), filter_.started_processes().end());
      for (const pid_t pid : processes) {
        for (const pid_t tid : target::list_threads(pid)) {
          const bool failed = attached.insert(tid).second && !open_events(cpus, tid, 0) && errno != ESRCH;
          if (failed && (std::ranges::count(required, pid) > 0 || errno == EMFILE))
            throw explain_perf_refusal(errno, pid);
        }
      }
    }
    if (!required.empty() && cpus_[cpus[0]].ticks.empty()) throw explain_perf_refusal(ESRCH, required[0]);
  }

  void attach_to_cpus(const std::vector<int>& cpus) {
    const bool is_cgroup = scope_.kind == Scope::Kind::cgroup;
    const Descriptor folder(is_cgroup ? open(scope_.path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1);
    if (is_cgroup && !folder) throw Failure("cannot open the cgroup {}: {}", scope_.path, error_text());
    if (!open_events(cpus, folder.get(), is_cgroup ? PERF_FLAG_PID_CGROUP : 0))
      throw explain_cpu_wide_refusal(errno, scope_.path);
  }

  // After the events are on, so that nothing falls between what /proc says and what they report.
  void describe_running_processes() {
    for (const pid_t pid : list_processes(scope_)) {
      describe_process(pid, pending_);
      if (!attributes_.switches) continue;
      for (const pid_t tid : target::list_threads(pid)) describe_blocked_thread(pid, tid, pending_);
    }
  }

  // `target` is a thread, a cgroup's descriptor, or -1 for everything.
  bool open_events(const std::vector<int>& cpus, int target, unsigned long flags) {
    const auto open_on_all_cpus = [&](const perf_event_attr& attributes, EventList list) {
      const bool stays_off = attributes.enable_on_exec != 0 || (list == &Cpu::ticks && filter_.uses_cgroup_ticks());
      return std::ranges::all_of(cpus, [&](int cpu) {
        Descriptor event = open_perf_event(attributes, target, cpu, flags);
        if (!event || !connect(event, cpus_[cpu].rings, list)) return false;
        if (!stays_off) ioctl(event.get(), PERF_EVENT_IOC_ENABLE, 0);
        (cpus_[cpu].*list).push_back(std::move(event));
        return true;
      });
    };
    const auto open_counters = [&](int cpu) {
      return counters_.open(target, cpu, flags, [&](const Descriptor& event, bool is_copied) {
        return is_copied ? cpus_[cpu].rings.samples->attach(event) : connect(event, cpus_[cpu].rings, &Cpu::ticks);
      });
    };
    return open_on_all_cpus(attributes_.side_band, &Cpu::side_band) &&
           open_on_all_cpus(attributes_.ticks, &Cpu::ticks) &&
           (!attributes_.switches || open_on_all_cpus(*attributes_.switches, &Cpu::switches)) &&
           std::ranges::all_of(cpus, open_counters);
  }

  bool open_cgroup_ticks(int cpu) {
    return cgroup_ticks_->open(attributes_.ticks, cpu,
                               [&](const Descriptor& event) { return connect(event, cpus_[cpu].rings, &Cpu::ticks); });
  }

  // An event with a BPF program writes no samples, but still tells when it is throttled.
  bool connect(const Descriptor& event, const CpuRings& rings, EventList list) {
    if (list == &Cpu::side_band) return rings.side_band->attach(event);
    uint64_t id = 0;
    if (list == &Cpu::switches && ioctl(event.get(), PERF_EVENT_IOC_ID, &id) == 0) filter_.add_switch_source(id);
    if (!copier_) return rings.samples->attach(event);
    return (list == &Cpu::switches ? copier_->attach_to_switches(event) : copier_->attach(event)) &&
           rings.side_band->attach(event);
  }

  void control(EventList list, unsigned long request) const {
    for (const auto& [number, cpu] : cpus_) {
      for (const Descriptor& event : cpu.*list) ioctl(event.get(), request, 0);
    }
  }

  static EventCounts sum_of(const std::vector<Descriptor>& events) {
    EventCounts sum;
    for (const Descriptor& event : events) sum += read_counts(event);
    return sum;
  }

  EventCounts total(EventList list) const {
    EventCounts sum;
    for (const auto& [number, cpu] : cpus_) sum += sum_of(cpu.*list);
    return sum;
  }

  // Looks for what the events do not reach: a CPU that has come online, and a process that has left the cgroup.
  void check_coverage(std::vector<Event>& events) {
    const bool looks_for_cpus = options_.is_continuous || ++check_count_ % 4 == 0;  // it takes several system calls
    for (const NewCpus::Arrival& arrival : looks_for_cpus ? new_cpus_.find() : std::vector<NewCpus::Arrival>()) {
      const int cpu = arrival.cpu;
      try {
        attach_to_new_cpu(cpu);
        new_cpus_.accept(arrival);
        refusals_.erase(cpu);
        events.push_back({.time_ns = now_ns(), .what = CoverageGap{}});
      } catch (const Failure& failure) {
        refusals_[cpu] = failure.what();  // the next check tries again
      }
    }
    if (filter_.uses_cgroup_ticks() && cgroup_ticks_->is_escaped([&] { return total(&Cpu::side_band).running_ns; })) {
      cgroup_ticks_->stop();
      filter_.end_cgroup_ticks(now_ns());
      control(&Cpu::ticks, PERF_EVENT_IOC_ENABLE);
    }
    const uint64_t least_pause_ns = options_.is_continuous ? second : 50 * millisecond;
    next_check_ns_ = now_ns() + std::max(least_pause_ns, cpus_.size() * 2 * millisecond);
  }

  // A thread's events outlast a CPU's time offline. Those of a cgroup or the machine stay off for good.
  void attach_to_new_cpu(int number) {
    if (!cpus_.contains(number)) {
      std::vector<CpuRings> rings = create_rings({number});
      if (copier_) copier_->add_cpu(number);
      add_cpu(std::move(rings[0]), cpus_.size() + 1);
    }
    Cpu& cpu = cpus_[number];
    const bool follows_threads = attributes_.side_band.inherit != 0;
    if (!follows_threads || refusals_.contains(number)) {
      closed_ += sum_of(cpu.ticks);
      for (const EventList list : {&Cpu::side_band, &Cpu::ticks, &Cpu::switches}) (cpu.*list).clear();
      counters_.close(number);
    }
    if (!follows_threads) return attach_to_cpus({number});
    if (filter_.uses_cgroup_ticks()) {
      cgroup_ticks_->forget_readings();
      if (!open_cgroup_ticks(number)) throw explain_perf_refusal(errno, 0);
    }
    if (!cpu.side_band.empty()) return;
    filter_.expect_duplicates();
    attach_to_threads({number}, {});
  }

  static RecordLayout layout_of(const perf_event_attr& attributes) {
    RecordLayout layout = RecordLayout::of(attributes, HostArch::elf_machine);
    if (attributes.sample_stack_user == largest_stack_copy) layout.user_chain = StackSource::copy;
    return layout;
  }

  void drain_samples(Cpu& cpu, std::vector<Event>& events) {
    PerfRing::Reader reader(*cpu.rings.samples, wrapped_);
    for (Region bytes = reader.peek(); !bytes.empty(); bytes = reader.peek()) {
      const perf_event_attr* counter = counters_.source_of(bytes);
      ParsedRecord record = parse_record(bytes, layout_of(counter != nullptr ? *counter : attributes_.ticks));
      Sampled* sample = std::get_if<Sampled>(&record.event.what);
      if (sample != nullptr && record.event.tid != 0) sample->keep_stack();
      if (reader.claim()) filter_.take_sample(std::move(record), cpu.rings.cpu, events);
    }
    if (cpu.relay)
      cpu.relay->drain([&](ParsedRecord record) { filter_.take_sample(std::move(record), cpu.rings.cpu, events); });
  }

  // A perf ring tells of a loss with its next record. For the last one there may be none, and an agent that has stood
  // still must know at once.
  void report_losses(std::vector<Event>& events) {
    uint64_t in_kernel = copier_ ? copier_->lost() : 0;
    const uint64_t pause_ns = now_ns() - drained_ns_;
    drained_ns_ += pause_ns;
    if (!copier_ && (stopped_ || (options_.is_continuous && pause_ns > second)))
      in_kernel += closed_.lost + total(&Cpu::ticks).lost + total(&Cpu::switches).lost;
    if (stopped_) in_kernel += counters_.lost();
    uint64_t in_relays = 0;
    for (const auto& [number, cpu] : cpus_) in_relays += cpu.relay ? cpu.relay->lost() : 0;
    const uint64_t unreported = filter_.count_unreported_losses(in_kernel, /*records_follow=*/!copier_ && !stopped_);
    if (const uint64_t count = unreported + in_relays - std::exchange(lost_in_relays_, in_relays))
      events.emplace_back().what = Lost{count};
  }

  const Scope scope_;
  const SamplingOptions options_;
  PerfAttributes attributes_;
  const std::vector<profile::Event> own_events_;
  Counters counters_;
  RecordFilter filter_;
  NewCpus new_cpus_;
  std::optional<CgroupTicks> cgroup_ticks_;
  std::optional<BpfCopier> copier_;
  std::map<int, Cpu> cpus_;
  std::map<int, std::string> refusals_;  // by CPU, of those that came online later
  EventCounts closed_;                   // of ticks that have been replaced
  std::vector<Event> pending_;
  std::vector<uint8_t> wrapped_;
  uint64_t next_check_ns_ = 0;
  uint64_t check_count_ = 0;
  uint64_t drained_ns_ = 0;
  uint64_t lost_in_relays_ = 0;
  bool needs_relays_ = false;
  bool stopped_ = false;
};

}  // namespace

std::unique_ptr<Engine> start_perf_engine(const Scope& scope, const SamplingOptions& options) {
  return std::make_unique<PerfEngine>(scope, options, parse_events(options), false);
}

std::unique_ptr<Engine> start_bpf_engine(const Scope& scope, const SamplingOptions& options) {
  return std::make_unique<PerfEngine>(scope, options, parse_events(options), true);
}

}  // namespace unspool::sources
