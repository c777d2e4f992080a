#include "capture/perf_engine.h"

#include <sys/ioctl.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <set>
#include <unordered_map>
#include <utility>

#include "arch/architectures.h"
#include "capture/perf_record.h"
#include "capture/perf_refusal.h"
#include "capture/perf_ring.h"
#include "process/procfs.h"

namespace unspool::capture {
namespace {

constexpr uint32_t stack_copy_size = 65528;  // the most that a record can hold
constexpr uint64_t id_fields = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
constexpr uint64_t format_lost = 1 << 4;  // PERF_FORMAT_LOST, Linux 6.0

constexpr uint64_t all_sample_rings_size = 32 << 20;
constexpr uint64_t smallest_sample_ring = 256 << 10;
constexpr uint64_t largest_sample_ring = 16 << 20;

// Each CPU has two rings. A flood of samples may overflow its own, but cannot push out the news of a mapping, without
// which later stacks would be wrong.
struct CpuRings {
  int cpu = 0;
  std::unique_ptr<PerfRing> samples;
  std::unique_ptr<PerfRing> side_band;
  // A thread that starts while we attach may both inherit an event and get its own. Only the first to fire counts.
  std::unordered_map<uint32_t, uint64_t> source_of_thread;
};

class PerfEngine final : public Engine {
 public:
  PerfEngine(const Scope& scope, uint32_t frequency_hz) : scope_(scope) {
    check_sample_rate(frequency_hz);
    create_rings();
    choose_attributes(frequency_hz);
    if (!scope.from_exec) {
      attach();
    } else if (!open_events(scope.pid)) {
      throw explain_perf_refusal(errno, 0);
    }
  }

  std::vector<int> descriptors() const override {
    std::vector<int> result;
    for (const CpuRings& rings : cpus_)
      result.insert(result.end(), {rings.samples->descriptor(), rings.side_band->descriptor()});
    return result;
  }

  void drain(std::vector<Event>& events) override {
    std::move(pending_.begin(), pending_.end(), std::back_inserter(events));
    pending_.clear();
    for (CpuRings& rings : cpus_) {
      rings.side_band->drain([&](const Region& record) { take_side_band(record, events); });
      rings.samples->drain([&](const Region& record) { take_sample(record, rings, events); });
    }
    if (stopped_) report_last_losses(events);
  }

  void stop() override {
    for (const Descriptor& event : sampling_events_) ioctl(event.get(), PERF_EVENT_IOC_DISABLE, 0);
    stopped_ = true;
  }

  void describe(profile::Run& run) const override {
    run.engine = "perf";
    run.event = "cpu-clock";
    if (sampling_.exclude_kernel != 0) {
      run.notes.emplace_back("Time in the kernel is left out: sampling it needs root or CAP_PERFMON.");
    }
    if (side_band_lost_ > 0) {
      run.notes.push_back(fmt::format(
          "{} records of mappings and threads were lost, so some frames may be unknown or wrong.", side_band_lost_));
    }
  }

 private:
  // Without privilege, locked memory is limited: halve the rings until they fit.
  void create_rings() {
    const uint64_t share = std::bit_floor(all_sample_rings_size / get_nprocs());
    for (uint64_t size = std::clamp(share, 4 * smallest_sample_ring, largest_sample_ring); !try_rings(size);
         size /= 2) {
      const int error = errno;
      cpus_.clear();
      if (!open_perf_event(dummy_event_attributes(), 0, -1)) throw explain_perf_refusal(errno, 0);
      if (size == smallest_sample_ring) {
        throw Failure("cannot lock memory for the sample buffers ({}); raise 'ulimit -l', or end your other profilers",
                      error_text(error));
      }
    }
  }

  bool try_rings(uint64_t size) {
    for (int cpu = 0; cpu < get_nprocs_conf(); ++cpu) {
      CpuRings rings = {cpu, PerfRing::create(cpu, size, static_cast<uint32_t>(size / 8))};
      if (!rings.samples && errno == ENODEV) continue;  // it is offline
      if (rings.samples) rings.side_band = PerfRing::create(cpu, std::max<uint64_t>(size / 16, 128 << 10), 1);
      if (!rings.side_band) return false;
      cpus_.push_back(std::move(rings));
    }
    return true;
  }

  void choose_attributes(uint32_t frequency_hz) {
    perf_event_attr common = dummy_event_attributes();
    common.sample_type = id_fields;
    common.sample_id_all = 1;
    common.inherit = 1;
    common.disabled = 1;
    common.enable_on_exec = scope_.from_exec;

    side_band_ = common;
    side_band_.mmap = side_band_.mmap2 = side_band_.comm = side_band_.comm_exec = side_band_.task = 1;
    enable_if_allowed(side_band_, [](perf_event_attr& attributes) { attributes.build_id = 1; });

    sampling_ = common;
    sampling_.config = PERF_COUNT_SW_CPU_CLOCK;
    sampling_.freq = 1;
    sampling_.sample_freq = frequency_hz;
    sampling_.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    sampling_.sample_regs_user = user_register_mask(HostArch::elf_machine);
    sampling_.sample_stack_user = stack_copy_size;
    enable_if_allowed(sampling_, [](perf_event_attr& attributes) { attributes.read_format = format_lost; });
    enable_if_allowed(sampling_, [](perf_event_attr& attributes) {
      attributes.exclude_kernel = 0;
      attributes.exclude_callchain_user = 1;
      attributes.sample_type |= PERF_SAMPLE_CALLCHAIN;
    });
  }

  static void enable_if_allowed(perf_event_attr& attributes, void (*change)(perf_event_attr&)) {
    perf_event_attr changed = attributes;
    change(changed);
    if (open_perf_event(changed, 0, -1)) attributes = changed;
  }

  // Threads that start from here on inherit the events; list again until none has started from a thread without them.
  void attach() {
    constexpr int max_rounds = 8;
    std::set<pid_t> attached;
    size_t before = SIZE_MAX;
    for (int round = 0; round < max_rounds && attached.size() != before; ++round) {
      before = attached.size();
      for (const pid_t pid : process::list_process_tree(scope_.pid)) attach_process(pid, attached);
    }
    if (sampling_events_.empty()) throw explain_perf_refusal(ESRCH, scope_.pid);
  }

  void attach_process(pid_t pid, std::set<pid_t>& attached) {
    bool any_new = false;
    for (const pid_t tid : process::list_threads(pid)) {
      if (!attached.insert(tid).second) continue;
      if (open_events(tid)) {
        any_new = true;
        pending_.push_back(
            {0, static_cast<uint32_t>(pid), static_cast<uint32_t>(tid), Renamed{process::read_thread_name(pid, tid)}});
      } else if (errno != ESRCH && (pid == scope_.pid || errno == EMFILE)) {
        throw explain_perf_refusal(errno, pid);
      }
    }
    if (!any_new) return;
    for (process::MappingInfo& mapping : process::read_mappings(pid)) {
      if (mapping.executable) pending_.push_back({0, static_cast<uint32_t>(pid), 0, Mapped{std::move(mapping)}});
    }
  }

  bool open_events(pid_t tid) {
    return std::ranges::all_of(cpus_,
                               [&](const CpuRings& rings) {
                                 return open_event(side_band_, tid, rings.cpu, *rings.side_band, side_band_events_);
                               }) &&
           std::ranges::all_of(cpus_, [&](const CpuRings& rings) {
             return open_event(sampling_, tid, rings.cpu, *rings.samples, sampling_events_);
           });
  }

  bool open_event(const perf_event_attr& attributes, pid_t tid, int cpu, const PerfRing& ring,
                  std::vector<Descriptor>& events) const {
    Descriptor event = open_perf_event(attributes, tid, cpu);
    if (!event || !ring.attach(event)) return false;
    if (!scope_.from_exec) ioctl(event.get(), PERF_EVENT_IOC_ENABLE, 0);
    events.push_back(std::move(event));
    return true;
  }

  void take_side_band(const Region& record, std::vector<Event>& events) {
    Event event = parse_record(record, {side_band_.sample_type}).event;
    if (const Lost* lost = std::get_if<Lost>(&event.what)) {
      side_band_lost_ += lost->count;
      return;
    }
    if (std::holds_alternative<Exited>(event.what)) {
      for (CpuRings& rings : cpus_) rings.source_of_thread.erase(event.tid);
    }
    events.push_back(std::move(event));
  }

  void take_sample(const Region& record, CpuRings& rings, std::vector<Event>& events) {
    auto [event, source] =
        parse_record(record, {sampling_.sample_type, sampling_.sample_regs_user, HostArch::elf_machine});
    if (Sampled* sample = std::get_if<Sampled>(&event.what)) {
      if (!scope_.from_exec && rings.source_of_thread.try_emplace(event.tid, source).first->second != source) return;
      sample->keep_stack();
    }
    if (const Lost* lost = std::get_if<Lost>(&event.what)) samples_lost_ += lost->count;
    events.push_back(std::move(event));
  }

  // The kernel tells of a loss with its next record. For the last one there may be none.
  void report_last_losses(std::vector<Event>& events) {
    uint64_t total = 0;
    for (const Descriptor& event : sampling_events_) {
      uint64_t count_and_lost[2] = {};
      if (read(event.get(), count_and_lost, sizeof count_and_lost) > 0) total += count_and_lost[1];
    }
    if (total > samples_lost_) events.emplace_back().what = Lost{total - samples_lost_};
    samples_lost_ = total;
  }

  Scope scope_;
  std::vector<CpuRings> cpus_;
  perf_event_attr sampling_ = {};
  perf_event_attr side_band_ = {};
  std::vector<Descriptor> sampling_events_;
  std::vector<Descriptor> side_band_events_;
  std::vector<Event> pending_;  // what /proc said of the processes that were there before us
  uint64_t samples_lost_ = 0;
  uint64_t side_band_lost_ = 0;
  bool stopped_ = false;
};

}  // namespace

std::unique_ptr<Engine> start_perf_engine(const Scope& scope, uint32_t frequency_hz) {
  return std::make_unique<PerfEngine>(scope, frequency_hz);
}

}  // namespace unspool::capture
