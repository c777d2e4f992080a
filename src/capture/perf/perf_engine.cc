#include "capture/perf/perf_engine.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "arch/architectures.h"
#include "capture/bpf/bpf_copier.h"
#include "capture/perf/perf_attributes.h"
#include "capture/perf/perf_refusal.h"
#include "capture/perf/perf_ring.h"
#include "capture/perf/sample_bell.h"
#include "capture/perf_record.h"
#include "capture/running_processes.h"
#include "process/procfs.h"

namespace unspool::capture {
namespace {

EventCounts counts_of(const Descriptor& event) {
  EventCounts counts;
  return read(event.get(), &counts, sizeof counts) > 0 ? counts : EventCounts{};
}

class PerfEngine final : public Engine {
 public:
  PerfEngine(const Scope& scope, const SamplingOptions& options, bool with_bpf)
      : scope_(scope), wants_off_cpu_(options.off_cpu) {
    const std::vector<int> cpus = online_cpus();
    if (with_bpf) copier_.emplace(cpus, options);
    if (!with_bpf && options.frequency_hz != 0 && !options.is_continuous) bell_.emplace();
    cpus_ = create_cpu_rings(cpus, options.frequency_hz, /*for_samples=*/!with_bpf);
    attributes_ = choose_perf_attributes(scope, options, /*copy_stacks=*/!with_bpf);
    switch (scope.kind) {
      case Scope::Kind::command:
        if (!open_events(scope.pid, 0)) throw explain_perf_refusal(errno, 0);
        break;
      case Scope::Kind::process: attach_to_threads(); break;
      case Scope::Kind::cgroup:
      case Scope::Kind::machine: attach_to_cpus(); break;
    }
    describe_running_processes();
  }

  std::vector<int> descriptors() const override {
    std::vector<int> result;
    if (copier_) result.push_back(copier_->descriptor());
    if (bell_) result.push_back(bell_->descriptor());
    for (const CpuRings& rings : cpus_) {
      result.push_back(rings.side_band->descriptor());
      if (rings.samples) result.push_back(rings.samples->descriptor());
    }
    return result;
  }

  void drain(std::vector<Event>& events) override {
    if (bell_) bell_->clear();
    std::ranges::move(std::exchange(pending_, {}), std::back_inserter(events));
    const RecordLayout layout = RecordLayout::of(attributes_.ticks, HostArch::elf_machine);
    for (CpuRings& rings : cpus_) {
      rings.side_band->drain([&](const Region& record) { take_side_band(record, events); });
      if (!rings.samples) continue;
      rings.samples->drain([&](const Region& record) { take_sample(parse_record(record, layout), rings.cpu, events); });
    }
    if (copier_) copier_->drain([&](ParsedRecord record, int cpu) { take_sample(std::move(record), cpu, events); });
    report_losses(events);
    // After its last samples, an id may pass to a thread with other events: by reuse, or at another thread's exec.
    for (const uint32_t tid : std::exchange(exited_, {})) first_sources_.erase(tid);
  }

  void set_hurry(bool on) override {
    if (bell_) bell_->turn(on, ticks_);
  }

  void stop() override {
    for (const auto* list : {&ticks_, &switches_}) {
      for (const Descriptor& event : *list) ioctl(event.get(), PERF_EVENT_IOC_DISABLE, 0);
    }
    stopped_ = true;
  }

  std::optional<uint64_t> cpu_ns() const override {
    if (scope_.kind == Scope::Kind::machine || has_doubled_events_) return std::nullopt;  // idle time would count
    uint64_t total = 0;
    for (const Descriptor& event : ticks_) total += counts_of(event).running_ns;
    return total;
  }

  void describe(profile::Run& run) const override {
    run.engine = copier_ ? "bpf" : "perf";
    run.event = "cpu-clock";
    if (attributes_.ticks.sample_period != 0 && !attributes_.samples_kernel()) {
      run.notes.emplace_back("Time in the kernel has no stacks: sampling it needs root or CAP_PERFMON.");
    }
    if (wants_off_cpu_ && !attributes_.switches) {
      run.notes.emplace_back("Time off the CPU is left out: --off-cpu needs root or CAP_PERFMON.");
    }
    if (side_band_lost_ > 0) {
      run.notes.push_back(fmt::format(
          "{} records of mappings, threads and switches were lost, so some frames and waits may be unknown or wrong.",
          side_band_lost_));
    }
  }

 private:
  // Threads that start from here on inherit the events; list again until none has started from a thread without them.
  void attach_to_threads() {
    constexpr int max_rounds = 8;
    std::set<pid_t> attached;
    size_t before = SIZE_MAX;
    for (int round = 0; round < max_rounds && attached.size() != before; ++round) {
      before = attached.size();
      for (const pid_t pid : list_processes(scope_)) {
        for (const pid_t tid : process::list_threads(pid)) {
          const bool failed = attached.insert(tid).second && !open_events(tid, 0) && errno != ESRCH;
          if (failed && (pid == scope_.pid || errno == EMFILE)) throw explain_perf_refusal(errno, pid);
        }
      }
    }
    if (ticks_.empty()) throw explain_perf_refusal(ESRCH, scope_.pid);
  }

  void attach_to_cpus() {
    const bool is_cgroup = scope_.kind == Scope::Kind::cgroup;
    const Descriptor folder(is_cgroup ? open(scope_.path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1);
    if (is_cgroup && !folder) throw Failure("cannot open the cgroup {}: {}", scope_.path, error_text());
    if (!open_events(folder.get(), is_cgroup ? PERF_FLAG_PID_CGROUP : 0))
      throw explain_cpu_wide_refusal(errno, scope_.path);
  }

  // After the events are on, so that nothing falls between what /proc says and what they report.
  void describe_running_processes() {
    for (const pid_t pid : list_processes(scope_)) {
      describe_process(pid, pending_);
      if (!attributes_.switches) continue;
      for (const pid_t tid : process::list_threads(pid)) describe_blocked_thread(pid, tid, pending_);
    }
  }

  // `target` is a thread, a cgroup's descriptor, or -1 for everything.
  bool open_events(int target, unsigned long flags) {
    const auto open_on_all_cpus = [&](const perf_event_attr& attributes, std::vector<Descriptor>& events) {
      return std::ranges::all_of(cpus_, [&](const CpuRings& rings) {
        Descriptor event = open_perf_event(attributes, target, rings.cpu, flags);
        if (!event || !connect(event, rings, events)) return false;
        if (attributes.enable_on_exec == 0) ioctl(event.get(), PERF_EVENT_IOC_ENABLE, 0);
        events.push_back(std::move(event));
        return true;
      });
    };
    return open_on_all_cpus(attributes_.side_band, side_band_) && open_on_all_cpus(attributes_.ticks, ticks_) &&
           (!attributes_.switches || open_on_all_cpus(*attributes_.switches, switches_));
  }

  bool connect(const Descriptor& event, const CpuRings& rings, const std::vector<Descriptor>& list) {
    if (&list == &side_band_) return rings.side_band->attach(event);
    uint64_t id = 0;
    if (&list == &switches_ && ioctl(event.get(), PERF_EVENT_IOC_ID, &id) == 0) switch_sources_.insert(id);
    return copier_ ? copier_->attach(event) : rings.samples->attach(event);
  }

  void take_side_band(const Region& record, std::vector<Event>& events) {
    Event event =
        parse_record(record, {.sample_type = attributes_.side_band.sample_type, .may_have_build_ids = false}).event;
    if (const Lost* lost = std::get_if<Lost>(&event.what)) {
      side_band_lost_ += lost->count;
      return;
    }
    if (std::holds_alternative<Exited>(event.what)) exited_.push_back(event.tid);
    events.push_back(std::move(event));
  }

  void take_sample(ParsedRecord record, int cpu, std::vector<Event>& events) {
    if (Sampled* sample = std::get_if<Sampled>(&record.event.what)) {
      sample->leaves_cpu = switch_sources_.contains(record.source_id);
      const bool is_idle_or_hidden = record.event.tid == 0;  // the latter in a pid namespace outside ours
      if (is_idle_or_hidden || (!sample->leaves_cpu && is_doubled(record, cpu))) return;
      sample->keep_stack();
    }
    if (const Lost* lost = std::get_if<Lost>(&record.event.what)) samples_lost_ += lost->count;
    events.push_back(std::move(record.event));
  }

  // A thread that starts while we attach may both inherit an event and get its own. Only the first to fire counts.
  bool is_doubled(const ParsedRecord& record, int cpu) {
    if (scope_.kind != Scope::Kind::process) return false;
    const bool doubled =
        first_sources_[record.event.tid].try_emplace(cpu, record.source_id).first->second != record.source_id;
    has_doubled_events_ |= doubled;
    return doubled;
  }

  // A perf ring tells of a loss with its next record. For the last one there may be none.
  void report_losses(std::vector<Event>& events) {
    uint64_t total = copier_ ? copier_->lost() : 0;
    for (const auto* list : {&ticks_, &switches_}) {
      for (size_t i = 0; stopped_ && i < list->size(); ++i) total += counts_of((*list)[i]).lost;
    }
    if (total <= samples_lost_) return;
    events.emplace_back().what = Lost{total - samples_lost_};
    samples_lost_ = total;
  }

  Scope scope_;
  bool wants_off_cpu_;
  std::optional<BpfCopier> copier_;
  std::optional<SampleBell> bell_;
  std::vector<CpuRings> cpus_;
  PerfAttributes attributes_ = {};
  std::vector<Descriptor> side_band_;
  std::vector<Descriptor> ticks_;
  std::vector<Descriptor> switches_;
  std::unordered_set<uint64_t> switch_sources_;
  std::unordered_map<uint32_t, std::map<int, uint64_t>> first_sources_;  // by thread, then CPU
  std::vector<uint32_t> exited_;                                         // threads, in this drain
  std::vector<Event> pending_;
  uint64_t samples_lost_ = 0;
  uint64_t side_band_lost_ = 0;
  bool has_doubled_events_ = false;
  bool stopped_ = false;
};

}  // namespace

std::unique_ptr<Engine> start_perf_engine(const Scope& scope, const SamplingOptions& options) {
  return std::make_unique<PerfEngine>(scope, options, false);
}

std::unique_ptr<Engine> start_bpf_engine(const Scope& scope, const SamplingOptions& options) {
  return std::make_unique<PerfEngine>(scope, options, true);
}

}  // namespace unspool::capture
