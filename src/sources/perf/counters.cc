#include "sources/perf/counters.h"

#include <sys/ioctl.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <utility>

#include "sources/perf/perf_attributes.h"
#include "sources/perf/perf_refusal.h"
#include "support/failure.h"
#include "support/numbers.h"
#include "support/privilege.h"
#include "support/text.h"

namespace unspool::sources {
namespace {

namespace fs = std::filesystem;

constexpr uint32_t usual_software_hz = 4000;

bool is_software(const perf_event_attr& attributes) {
  return attributes.type == PERF_TYPE_SOFTWARE || attributes.type == PERF_TYPE_TRACEPOINT;
}

// Where samples are cheap, or expected of every occurrence, each occurrence has one.
void choose_rate(perf_event_attr& attributes, const SamplingOptions& options, bool is_copied) {
  const bool takes_all = attributes.type == PERF_TYPE_TRACEPOINT || (!is_copied && is_software(attributes));
  if (attributes.sample_period == 0) {
    const bool is_free = is_software(attributes) && !is_clock(attributes) && !options.has_chosen_frequency;
    attributes.freq = !(is_free && takes_all);
    attributes.sample_period =
        is_free ? (takes_all ? 1 : std::min(usual_software_hz, highest_sample_rate())) : options.frequency_hz;
  }
  if (attributes.freq) check_sample_rate(static_cast<uint32_t>(std::min<uint64_t>(attributes.sample_freq, UINT32_MAX)));
  // With this field, the kernel samples every occurrence of a software event, whatever its fixed period.
  if (attributes.freq || attributes.sample_period == 1) attributes.sample_type |= PERF_SAMPLE_PERIOD;
}

// The types of the processor's own PMUs. One with several kinds of core has one for each.
std::vector<uint64_t> list_core_pmus() {
  std::vector<uint64_t> types;
  std::error_code ignored;
  for (const fs::path& pmu : fs::directory_iterator(pmu_folder, ignored)) {
    if (pmu.filename() != "cpu" && !fs::exists(pmu / "cpus", ignored)) continue;
    const std::string text = read_file(pmu / "type").value_or("");
    std::string_view digits = text;
    types.push_back(take_number(digits));
  }
  return types;
}

Descriptor open_on_its_pmu(perf_event_attr attributes, int target, int cpu, unsigned long flags) {
  Descriptor event = open_perf_event(attributes, target, cpu, flags);
  if (event || errno != ENOENT || (attributes.type != PERF_TYPE_HARDWARE && attributes.type != PERF_TYPE_HW_CACHE))
    return event;
  for (const uint64_t pmu : list_core_pmus()) {
    attributes.config = pmu << 32 | static_cast<uint32_t>(attributes.config);
    if (!event) event = open_perf_event(attributes, target, cpu, flags);
  }
  errno = ENOENT;
  return event;
}

std::string explain_refusal(const perf_event_attr& attributes, int error) {
  if (error == EACCES || error == EPERM) return "it needs " + privilege_to_get("CAP_PERFMON");
  if (is_software(attributes)) return fmt::format("this kernel refuses it ({})", error_text(error));
  if (attributes.type <= PERF_TYPE_RAW && list_core_pmus().empty()) {
    return "this machine has no hardware counters, as most virtual machines have none; software events such as "
           "cpu-clock and page-faults work";
  }
  if (attributes.precise_ip > 0) return "this processor lacks it, or cannot be that precise; try it without :p";
  if (error == ENOENT) return "this processor does not count it";
  return fmt::format("its counter cannot interrupt a thread for a sample ({})", error_text(error));
}

}  // namespace

// A BPF program on a tracepoint would run for every process, and decide for other tools' events too.
Counters::Counters(std::vector<NamedEvent> events, const Scope& scope, const SamplingOptions& options, bool with_bpf,
                   profile::EventId first_id)
    : first_id_(first_id) {
  std::array<std::optional<perf_event_attr>, 2> usual;  // by whether the kernel copies
  for (auto& [name, named, wants_user, wants_kernel] : events) {
    const bool is_copied = !with_bpf || named.type == PERF_TYPE_TRACEPOINT;
    std::optional<perf_event_attr>& ticks = usual[is_copied ? 1 : 0];
    if (!ticks) ticks = choose_perf_attributes(scope, options, is_copied).ticks;
    perf_event_attr attributes = *ticks;
    const bool is_unmodified = !wants_user && !wants_kernel;
    attributes.type = named.type;
    attributes.config = named.config;
    attributes.config1 = named.config1;
    attributes.config2 = named.config2;
    attributes.precise_ip = named.precise_ip;
    attributes.freq = named.freq;
    attributes.sample_period = named.sample_period;
    if (!is_unmodified || named.type == PERF_TYPE_TRACEPOINT) {
      attributes.exclude_user = wants_kernel && !wants_user;
      attributes.exclude_kernel = wants_user && !wants_kernel;
    }
    choose_rate(attributes, options, is_copied);
    counters_.push_back({std::move(name), attributes, is_copied, is_unmodified && attributes.exclude_kernel != 0});
  }
}

bool Counters::needs_sample_rings() const { return std::ranges::any_of(counters_, &Counter::is_copied); }

bool Counters::open(int target, int cpu, unsigned long flags, const Connect& connect) {
  for (Counter& counter : counters_) {
    Descriptor event = open_on_its_pmu(counter.attributes, target, cpu, flags);
    uint64_t id = 0;
    if (!event || !connect(event, counter.is_copied) || ioctl(event.get(), PERF_EVENT_IOC_ID, &id) != 0) {
      if (errno == ESRCH || errno == EMFILE) return false;
      const std::string reason = explain_refusal(counter.attributes, errno);
      throw Failure("cannot sample {}: {}", printable(counter.name), reason);
    }
    by_source_[id] = &counter - counters_.data();
    if (counter.attributes.enable_on_exec == 0) ioctl(event.get(), PERF_EVENT_IOC_ENABLE, 0);
    counter.opened.emplace(cpu, std::move(event));
  }
  return true;
}

void Counters::enable_later_ones_at_once() {
  for (Counter& counter : counters_) counter.attributes.enable_on_exec = 0;
}

void Counters::close(int cpu) {
  for (Counter& counter : counters_) {
    while (const auto node = counter.opened.extract(cpu)) counter.closed_count += read_counts(node.mapped()).count;
  }
}

void Counters::stop() const {
  for (const Counter& counter : counters_) {
    for (const auto& [cpu, event] : counter.opened) ioctl(event.get(), PERF_EVENT_IOC_DISABLE, 0);
  }
}

// A sample starts with its source's id, and any other record ends with it.
const perf_event_attr* Counters::source_of(const Region& record) const {
  perf_event_header header = {};
  uint64_t id = 0;
  record.read(record.address, header);
  record.read(header.type == PERF_RECORD_SAMPLE ? record.address + sizeof header : record.end() - sizeof id, id);
  const auto found = by_source_.find(id);
  return found != by_source_.end() ? &counters_[found->second].attributes : nullptr;
}

// At a rate, a software event's sample has the period that follows it, which may never pass. Its count is exact.
std::optional<Weight> Counters::weigh(const ParsedRecord& record) {
  const auto found = by_source_.find(record.source_id);
  if (found == by_source_.end()) return std::nullopt;
  const perf_event_attr& attributes = counters_[found->second].attributes;
  Weight weight = {static_cast<profile::EventId>(first_id_ + found->second),
                   record.period.value_or(attributes.sample_period)};
  if (record.count && attributes.freq && is_software(attributes) && !is_clock(attributes)) {
    const uint64_t last =
        std::exchange(last_counts_[attributes.inherit ? record.event.tid : 0][record.source_id], *record.count);
    weight.weight = *record.count > last ? *record.count - last : *record.count;
  }
  counters_[found->second].sampled += weight.weight;
  return weight;
}

EventCounts Counters::Counter::read() const {
  EventCounts sum = {closed_count};
  for (const auto& [cpu, event] : opened) sum += read_counts(event);
  return sum;
}

// A clock counts both modes, whichever it samples. A tracepoint such as sched_wakeup also counts for the thread that it
// is about, once for each CPU, so only its losses are certain.
std::vector<Weight> Counters::counted() const {
  std::vector<Weight> totals;
  totals.reserve(counters_.size());
  for (const Counter& counter : counters_) {
    const perf_event_attr& attributes = counter.attributes;
    const EventCounts counts = counter.read();
    uint64_t count = counts.count;
    if (attributes.type == PERF_TYPE_TRACEPOINT)
      count =
          std::min<uint64_t>(count, counter.sampled + counts.lost * (attributes.freq ? 0 : attributes.sample_period));
    if (is_clock(attributes) && (attributes.exclude_user || attributes.exclude_kernel)) count = 0;
    totals.push_back({static_cast<profile::EventId>(first_id_ + totals.size()), count});
  }
  return totals;
}

uint64_t Counters::lost() const {
  uint64_t sum = 0;
  for (const Counter& counter : counters_) sum += counter.read().lost;
  return sum;
}

void Counters::describe(profile::Run& run, uint64_t running_ns) const {
  for (const Counter& counter : counters_) {
    const perf_event_attr& attributes = counter.attributes;
    const auto frequency_hz = static_cast<uint32_t>(attributes.freq ? attributes.sample_freq : 0);
    profile::Event event = {.name = counter.name, .period = 0, .frequency_hz = frequency_hz};
    if (is_clock(attributes)) event = profile::Event::cpu_time(counter.name, frequency_hz);
    if (!attributes.freq) event.period = attributes.sample_period;
    if (counter.lacks_kernel) {
      event.name += event.name.ends_with('/') || event.name.find(':') != std::string::npos ? "u" : ":u";
      add_note(run, "{} leaves out what occurs in the kernel: that needs {}.", event.name,
               privilege_to_get("CAP_PERFMON"));
    }
    if (const uint64_t counted_ns = is_software(attributes) ? running_ns : counter.read().running_ns;
        counted_ns < running_ns / 20 * 19) {
      add_note(run, "{} took turns at a hardware counter, and was counted for only {} of the time.", event.name,
               percent(counted_ns, running_ns));
    }
    run.events.push_back(std::move(event));
  }
}

}  // namespace unspool::sources
