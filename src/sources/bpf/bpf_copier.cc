#include "sources/bpf/bpf_copier.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/perf_event.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "sources/perf/perf_ring.h"
#include "sources/system_calls.h"
#include "support/clock.h"
#include "target/kernel_registers.h"

namespace unspool::sources {
namespace {

constexpr uint64_t all_rings_size = 16 << 20;
constexpr uint64_t smallest_ring = 2 << 20;
constexpr uint64_t largest_ring = 8 << 20;
constexpr uint32_t most_waiting_threads = 1 << 15;
constexpr uint32_t crash_ring_size = 1 << 19;

uint32_t ring_size(size_t cpu_count, const SamplingOptions& options) {
  const uint64_t size = std::clamp(std::bit_floor(all_rings_size / cpu_count), smallest_ring, largest_ring);
  if (options.is_continuous && options.frequency_hz < 200)
    return static_cast<uint32_t>(std::min(size / 2, smallest_ring));
  return static_cast<uint32_t>(size * (options.frequency_hz > 2000 ? 2 : 1));
}

// Copying may take a few percent of a thread's time. At a low rate the ring buffer's size is the limit.
BpfObject load_program(uint32_t ring_size, const SamplingOptions& options, std::optional<int> call_counts) {
  // Each wake-up finds the processor's caches cold, which is most of what an agent costs.
  CopierSettings settings = copier_settings(options.is_continuous ? ring_size / 3 : ring_size / 8);
  settings.period_ns = second / options.frequency_hz;
  settings.pages_per_tick = static_cast<uint32_t>(
      std::clamp<uint64_t>(settings.period_ns / page_budget_ns, small_stack_pages, uint64_t{4} * small_stack_pages));
  settings.only_in_calls = call_counts.has_value();
  BpfObject object(bpf_object_bytes(), std::as_bytes(std::span(&settings, 1)));
  if (call_counts) object.share_map("call_counts", *call_counts);
  const int cpu_count = online_cpus().back() + 1;
  object.resize_map("rings", std::max(libbpf_num_possible_cpus(), cpu_count));
  if (options.off_cpu && !call_counts) {
    object.resize_map("waits", most_waiting_threads);
    object.resize_map("futexes", most_waiting_threads / 4);
    object.resize_map("stashes", cpu_count * stashes_per_cpu);
  } else {
    for (const char* name : {"begin_wait", "end_blocking", "end_wait"})
      bpf_program__set_autoload(object.program(name), false);
  }
  for (const char* name : {"follow_fork", "copy_crash"}) bpf_program__set_autoload(object.program(name), false);
  object.load();
  return object;
}

BpfObject load_crash_programs(std::span<const pid_t> processes) {
  const CopierSettings settings = copier_settings(/*wakeup_watermark=*/0);
  BpfObject object(bpf_object_bytes(), std::as_bytes(std::span(&settings, 1)));
  object.resize_map("rings", std::max(libbpf_num_possible_cpus(), online_cpus().back() + 1));
  object.resize_map("watched", watched_words);
  for (const char* name : {"copy_sample", "begin_wait", "end_blocking", "end_wait"})
    bpf_program__set_autoload(object.program(name), false);
  object.load();
  std::map<uint32_t, uint64_t> words;
  for (const pid_t pid : processes) words[pid / 64] |= uint64_t{1} << pid % 64;
  for (const auto& [index, word] : words) {
    if (bpf_map_update_elem(object.map_descriptor("watched"), &index, &word, BPF_ANY) != 0) BpfObject::refuse(errno);
  }
  return object;
}

ParsedRecord start_sample(const SampleMessage& message) {
  ParsedRecord record = {{message.time_ns, message.pid, message.tid}, message.source_id};
  Sampled& sample = record.event.what.emplace<Sampled>();
  sample.kernel_frames.assign(
      message.kernel_frames, message.kernel_frames + std::min<uint32_t>(message.kernel_frame_count, max_kernel_frames));
  sample.count = uint64_t{1} << message.stride_log2;
  sample.is_top_only = message.is_top_only != 0;
  sample.cgroup_id = message.cgroup_id;
  sample.leaves_cpu = message.kind == sample_of_blocking || message.kind == sample_of_preemption;
  sample.futex = message.futex;
  sample.waiter_pid = message.waiter_pid != message.pid ? message.waiter_pid : 0;
  if (const auto& [number, code, address] = message.signal; number != 0) sample.fault = {number, code, address};
  record.period = message.weight;
  if (message.calls.since_ns != 0) sample.open_calls = {message.calls.goroutine, message.calls.since_ns};
  sample.in_kernel = !sample.kernel_frames.empty();
  if (message.has_user_mode != 0) {
    sample.user = target::snapshot_of_kernel_registers(reinterpret_cast<const uint64_t*>(message.registers));
    if (sample.user.machine == HostArch::elf_machine) sample.system_call = name_of_system_call(message.system_call);
    sample.user.vector_length = message.vector_length;
    sample.user.go = message.go;
    for (const auto& [sp, address] : message.probed_returns) {
      if (sp == 0) break;
      sample.user.probed_returns.push_back({sp, address});
    }
  }
  return record;
}

}  // namespace

BpfCopier::BpfCopier(const std::vector<int>& cpus, const SamplingOptions& options, std::optional<int> call_counts)
    : ring_size_(ring_size(cpus.size(), options)), object_(load_program(ring_size_, options, call_counts)) {
  start(cpus);
}

BpfCopier::BpfCopier(std::span<const pid_t> processes)
    : ring_size_(crash_ring_size), object_(load_crash_programs(processes)) {
  start(online_cpus());
}

void BpfCopier::start(const std::vector<int>& cpus) {
  poller_ = Descriptor(epoll_create1(EPOLL_CLOEXEC));
  if (!poller_) BpfObject::refuse(errno);
  for (const int cpu : cpus) add_cpu(cpu);
  for (const char* name : {"end_wait", "end_blocking", "follow_fork", "copy_crash"}) {
    if (!bpf_program__autoload(object_.program(name))) continue;
    if (!tracepoints_.emplace_back(bpf_program__attach(object_.program(name)), bpf_link__destroy))
      BpfObject::refuse(errno);
  }
}

void BpfCopier::add_cpu(int cpu) {
  const int ring = assemblers_.emplace_back(*this, cpu).ring.descriptor();
  epoll_event wanted = {.events = EPOLLIN | EPOLLET};
  if (epoll_ctl(poller_.get(), EPOLL_CTL_ADD, ring, &wanted) != 0 ||
      bpf_map_update_elem(object_.map_descriptor("rings"), &cpu, &ring, BPF_ANY) != 0)
    BpfObject::refuse(errno);
}

bool BpfCopier::attach(const Descriptor& event) const {
  return ioctl(event.get(), PERF_EVENT_IOC_SET_BPF, object_.program_descriptor("copy_sample")) == 0;
}

bool BpfCopier::attach_to_switches(const Descriptor& event) const {
  return ioctl(event.get(), PERF_EVENT_IOC_SET_BPF, object_.program_descriptor("begin_wait")) == 0;
}

void BpfCopier::stop() {
  has_stashes_left_ = !tracepoints_.empty();
  tracepoints_.clear();
}

void BpfCopier::drain(const TakeSample& take) {
  take_ = &take;
  // First, so that no later wake-up is lost.
  std::vector<epoll_event> wakeups(assemblers_.size());
  epoll_wait(poller_.get(), wakeups.data(), static_cast<int>(wakeups.size()), 0);
  for (Assembler& assembler : assemblers_)
    assembler.ring.drain([&](const void* message, uint32_t size) { assembler.take(message, size); });
  if (std::exchange(has_stashes_left_, false)) {
    const auto stash = std::make_unique<Stash>();
    for (uint32_t index = 0; bpf_map_lookup_elem(object_.map_descriptor("stashes"), &index, stash.get()) == 0;
         ++index) {
      if (stash->is_taken != 0) assemblers_[0].take_stash(*stash);
    }
  }
  take_ = nullptr;
}

uint64_t BpfCopier::lost() const { return object_.read_value<uint64_t>("lost", 0); }

// A full ring buffer may have had no room for the end of a sample, so the start of the next ends it too.
void BpfCopier::Assembler::take(const void* message, size_t size) {
  if (size == sizeof(PageMessage)) return add_page(*static_cast<const PageMessage*>(message));
  if (size == sizeof(WaitMessage)) {
    const auto& [time_ns, blocked_ns, runnable_ns, pid, tid] = *static_cast<const WaitMessage*>(message);
    return (*owner.take_)({{time_ns, pid, tid, Waited{blocked_ns, runnable_ns}}}, cpu);
  }
  if (size > sizeof(SampleMessage)) return take_stash(*static_cast<const Stash*>(message));
  finish();
  if (size != sizeof(SampleMessage)) return;
  sample = start_sample(*static_cast<const SampleMessage*>(message));
  kind = static_cast<const SampleMessage*>(message)->kind;
  reserve(std::min<size_t>(static_cast<const SampleMessage*>(message)->page_count, max_stack_pages) * stack_page_size);
}

void BpfCopier::Assembler::take_stash(const Stash& stash) {
  take(&stash.sample, sizeof stash.sample);
  for (uint64_t page = 0; page < stash.page_count; ++page) add_page(stash.pages[page]);
  finish();
}

void BpfCopier::Assembler::add_page(const PageMessage& page) {
  if (page.address == 0 || !sample) return;  // a sample from an NMI may have ended this one
  if (page.address <= objects_page) return tick.add(reinterpret_cast<const TickHeader&>(page));
  if (parts.empty() || parts.back().end() != page.address) parts.push_back({nullptr, 0, page.address});
  parts.back().size += sizeof page.bytes;
  append(page.bytes, sizeof page.bytes);
}

void BpfCopier::Assembler::reserve(size_t size) {
  const std::unique_ptr<uint8_t[]> old = std::exchange(bytes, std::make_unique_for_overwrite<uint8_t[]>(size));
  std::copy_n(old.get(), used, bytes.get());
  capacity = size;
}

void BpfCopier::Assembler::append(const uint8_t* data, size_t size) {
  if (used + size > capacity) reserve(std::max(used + size, 2 * capacity));
  std::copy_n(data, size, bytes.get() + used);
  used += size;
}

void BpfCopier::Assembler::finish() {
  if (!sample) return;
  auto& sampled = std::get<Sampled>(sample->event.what);
  target::Snapshot& user = sampled.user;
  user.tick = tick.result();
  for (const Region& object : user.tick.objects) append(object.data, object.size);
  const uint8_t* data = bytes.get();
  for (std::vector<Region>* list : {&parts, &user.tick.objects}) {
    for (Region& part : *list) part.data = std::exchange(data, data + part.size);
  }
  sampled.stack_storage = std::move(bytes);
  if (!parts.empty()) {
    user.stack = parts[0];
    user.more_stack.assign(parts.begin() + 1, parts.end());
  }
  owner.has_thinned_ |= sampled.count > 1;
  Event switched = {sample->event.time_ns, sample->event.pid, sample->event.tid,
                    kind == sample_of_blocking ? Switched::blocked : Switched::preempted};
  (*owner.take_)(std::move(*sample), cpu);
  if (kind == sample_of_blocking || kind == sample_of_preemption) (*owner.take_)({std::move(switched)}, cpu);
  sample.reset();
  parts.clear();
  used = capacity = 0;
  tick.clear();
}

}  // namespace unspool::sources
