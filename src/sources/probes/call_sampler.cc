#include "sources/probes/call_sampler.h"

#include <linux/capability.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include <algorithm>
#include <bit>
#include <set>

#include "sources/perf/perf_refusal.h"
#include "support/failure.h"
#include "support/numbers.h"
#include "support/privilege.h"
#include "target/procfs.h"
#include "unwind/arch/architectures.h"

namespace unspool::sources::probes {
namespace {

constexpr int any_cpu = -1;

// A quarter of what may be locked. The breakpoints need the rest.
uint64_t ring_size(size_t cpu_count) {
  rlim_t lockable = 128 << 20;
  if (rlimit limit = {}; !has_capability(CAP_IPC_LOCK) && getrlimit(RLIMIT_MEMLOCK, &limit) == 0)
    lockable = std::min(lockable, limit.rlim_cur);
  return std::min<uint64_t>(std::bit_floor(lockable / 4 / cpu_count), 8 << 20);
}

}  // namespace

void CallSampler::prepare(std::optional<int> call_counts) {
  if (frequency_hz_ == 0) return;
  const SamplingOptions options = {.frequency_hz = frequency_hz_, .off_cpu = call_counts.has_value()};
  attributes_ = choose_perf_attributes(scope_, options, /*copy_stacks=*/!call_counts);
  // Without this, related threads hand their timer on at a switch, which spares stopping one and starting another.
  attributes_.ticks.sample_type &= ~uint64_t{PERF_SAMPLE_READ};
  if (attributes_.switches) attributes_.switches->sample_type = attributes_.ticks.sample_type;
  try {
    if (call_counts) {
      copier_.emplace(online_cpus(), options, call_counts);
    } else {
      create_rings();
    }
  } catch (const Failure& failure) {
    give_up(failure.what());
  }
}

void CallSampler::give_up(const std::string& reason) {
  refusal_ = reason;
  events_.clear();
  rings_.clear();
  copier_.reset();
}

// A record takes the full size of its copy, however little stack there is.
void CallSampler::create_rings() {
  constexpr uint64_t smallest_ring = 128 << 10;
  constexpr uint32_t smallest_copy = 8 << 10;
  const std::vector<int> cpus = online_cpus();
  const auto size = static_cast<uint32_t>(ring_size(cpus.size()));
  attributes_.ticks.sample_stack_user = std::clamp(size / 64, smallest_copy, largest_stack_copy);
  for (const int cpu : cpus) {
    if (size >= smallest_ring) rings_[cpu] = PerfRing::create(cpu, size, size / 8);
    if (!rings_[cpu]) throw Failure("too little memory can be locked for the buffers; raise 'ulimit -l'");
  }
}

// Threads that start from here on inherit the events. The second round is for those that started during the first.
void CallSampler::attach(std::span<const pid_t> processes) {
  std::set<pid_t> attached;
  try {
    for (int round = 0; round < 2 && is_on(); ++round) {
      for (const pid_t pid : processes) {
        for (const pid_t tid : target::list_threads(pid)) {
          if (attached.insert(tid).second) attach_to_thread(tid);
        }
      }
    }
  } catch (const Failure& failure) {
    give_up(failure.what());
  }
}

void CallSampler::attach_to_thread(pid_t tid) {
  for (const auto& [cpu, ring] : rings_) open(attributes_.ticks, tid, cpu);
  if (copier_) open(attributes_.ticks, tid, any_cpu);
  if (attributes_.switches) open(*attributes_.switches, tid, any_cpu);
}

void CallSampler::open(const perf_event_attr& attributes, pid_t tid, int cpu) {
  Descriptor event = open_perf_event(attributes, tid, cpu);
  if (!event && errno == ESRCH) return;
  uint64_t id = 0;
  if (!event || !(copier_ ? copier_->attach(event) : rings_.at(cpu)->attach(event)) ||
      ioctl(event.get(), PERF_EVENT_IOC_ID, &id) != 0)
    throw explain_perf_refusal(errno, tid);
  if (attributes.config == PERF_COUNT_SW_CONTEXT_SWITCHES) switch_sources_.insert(id);
  if (attributes.enable_on_exec == 0) ioctl(event.get(), PERF_EVENT_IOC_ENABLE, 0);
  events_.push_back(std::move(event));
}

std::vector<int> CallSampler::descriptors() const {
  std::vector<int> result;
  if (copier_) result.push_back(copier_->descriptor());
  for (const auto& [cpu, ring] : rings_) result.push_back(ring->descriptor());
  return result;
}

void CallSampler::drain(std::vector<Event>& events) {
  if (copier_) copier_->drain([&](ParsedRecord record, int /*cpu*/) { take(std::move(record), any_cpu, events); });
  RecordLayout layout = RecordLayout::of(attributes_.ticks, HostArch::elf_machine);
  layout.user_chain = StackSource::copy;
  for (const auto& entry : rings_)
    entry.second->drain([&](const Region& record) { take(parse_record(record, layout), entry.first, events); });
}

// A thread that starts while we attach may both inherit a timer and get its own. Only the first to fire counts.
void CallSampler::take(ParsedRecord record, int cpu, std::vector<Event>& events) {
  if (const auto* lost = std::get_if<Lost>(&record.event.what)) lost_ += lost->count;
  auto* sample = std::get_if<Sampled>(&record.event.what);
  if (sample == nullptr) return;
  sample->leaves_cpu = switch_sources_.contains(record.source_id);
  if (!sample->leaves_cpu && scope_.kind == Scope::Kind::process &&
      first_sources_[record.event.tid].try_emplace(cpu, record.source_id).first->second != record.source_id)
    return;
  if (!sample->stack_storage) sample->keep_stack();
  events.push_back(std::move(record.event));
}

void CallSampler::describe(profile::Run& run) const {
  if (!refusal_.empty()) add_note(run, "What the slow calls did was not sampled: {}.", refusal_);
  if (!is_on()) return;
  run.events.push_back(profile::Event::cpu_time("cpu-clock", frequency_hz_));
  if (attributes_.switches) {
    run.events.push_back(profile::Event::off_cpu(0));
  } else {
    add_note(run, "Within the slow calls, waits {}have no stacks: those take the bpf engine.",
             attributes_.samples_kernel() ? "" : "and time in the kernel ");
  }
  if (const uint64_t lost = copier_ ? copier_->lost() : lost_)
    add_note(run, "{} lost. Their time in slow calls is shown as [unsampled].", count_of(lost, "sample"));
}

}  // namespace unspool::sources::probes
