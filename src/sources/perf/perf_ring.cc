#include "sources/perf/perf_ring.h"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <bit>
#include <ctime>
#include <utility>

#include "sources/perf/perf_refusal.h"
#include "support/text.h"

namespace unspool::sources {

Descriptor open_perf_event(const perf_event_attr& attributes, pid_t pid, int cpu, unsigned long flags) {
  perf_event_attr copy = attributes;  // the kernel may write to it
  return Descriptor(static_cast<int>(syscall(SYS_perf_event_open, &copy, pid, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC)));
}

std::vector<int> parse_cpu_list(std::string_view list) {
  constexpr uint64_t highest_cpu = UINT16_MAX;  // Linux is built for 8,192 at most
  std::vector<int> cpus;
  while (!list.empty()) {
    std::string_view range = take_until(list, ',');
    const uint64_t first = take_number(range);
    const uint64_t last = std::min(range.empty() ? first : take_number(range), highest_cpu);
    for (uint64_t cpu = std::max<uint64_t>(first, cpus.empty() ? 0 : cpus.back() + 1); cpu <= last; ++cpu)
      cpus.push_back(static_cast<int>(cpu));
  }
  return cpus;
}

std::vector<int> online_cpus() {
  const std::optional<std::string> list = read_file("/sys/devices/system/cpu/online");
  return parse_cpu_list(list ? *list : fmt::format("0-{}", sysconf(_SC_NPROCESSORS_ONLN) - 1));
}

perf_event_attr dummy_event_attributes() {
  perf_event_attr attributes = {};
  attributes.size = sizeof attributes;
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_DUMMY;
  attributes.exclude_kernel = 1;
  attributes.exclude_hv = 1;
  attributes.use_clockid = 1;
  attributes.clockid = CLOCK_MONOTONIC;
  return attributes;
}

EventCounts read_counts(const Descriptor& event) {
  EventCounts counts;
  return read(event.get(), &counts, sizeof counts) > 0 ? counts : EventCounts{};
}

std::unique_ptr<PerfRing> PerfRing::create(int cpu, uint64_t size, uint32_t wake_at) {
  perf_event_attr attributes = dummy_event_attributes();
  attributes.disabled = 1;
  attributes.watermark = 1;
  attributes.wakeup_watermark = wake_at;
  Descriptor owner = open_perf_event(attributes, 0, cpu);
  if (!owner) return nullptr;
  void* mapping = mmap(nullptr, getpagesize() + size, PROT_READ | PROT_WRITE, MAP_SHARED, owner.get(), 0);
  if (mapping == MAP_FAILED) return nullptr;
  return std::unique_ptr<PerfRing>(new PerfRing(std::move(owner), mapping, size));
}

PerfRing::PerfRing(Descriptor owner, void* mapping, uint64_t size)
    : owner_(std::move(owner)),
      control_(static_cast<perf_event_mmap_page*>(mapping)),
      data_{static_cast<const uint8_t*>(mapping) + getpagesize(), size, 0} {}

PerfRing::~PerfRing() { munmap(control_, getpagesize() + data_.size); }

bool PerfRing::attach(const Descriptor& event) const {
  return ioctl(event.get(), PERF_EVENT_IOC_SET_OUTPUT, owner_.get()) == 0;
}

void PerfRing::drain(const std::function<void(const Region&)>& take) {
  Reader reader(*this, wrapped_);
  for (Region record = reader.peek(); !record.empty(); record = reader.peek()) {
    take(record);
    reader.claim();
  }
}

PerfRing::Reader::Reader(PerfRing& ring, std::vector<uint8_t>& buffer)
    : ring_(ring), buffer_(buffer), head_(__atomic_load_n(&ring.control_->data_head, __ATOMIC_ACQUIRE)) {}

Region PerfRing::Reader::peek() {
  const Region& data = ring_.data_;
  const auto read_tail = [&] { return __atomic_load_n(&ring_.control_->data_tail, __ATOMIC_ACQUIRE); };
  perf_event_header header = {};
  do {
    tail_ = read_tail();
    // Records are aligned to the size of a header, so a header never wraps.
    if (tail_ >= head_ || !data.read(tail_ % data.size, header)) return {};
  } while (tail_ != read_tail());
  size_ = header.size;
  const Region record = data.from(tail_ % data.size, size_);
  if (record.size == size_) return record;
  buffer_.assign(record.data, record.data + record.size);
  buffer_.insert(buffer_.end(), data.data, data.data + (size_ - record.size));
  return {buffer_.data(), buffer_.size(), 0};
}

bool PerfRing::Reader::claim() {
  __u64 expected = tail_;
  return __atomic_compare_exchange_n(&ring_.control_->data_tail, &expected, tail_ + size_, false, __ATOMIC_RELEASE,
                                     __ATOMIC_RELAXED);
}

// Without privilege, locked memory is limited: the rings are halved until they fit.
std::vector<CpuRings> create_cpu_rings(const std::vector<int>& cpus, uint32_t frequency_hz, bool for_samples) {
  constexpr uint64_t record_size = 64 << 10;
  constexpr uint64_t all_sample_rings = 128 << 20;
  constexpr uint64_t smallest = 256 << 10;
  if (!open_perf_event(dummy_event_attributes(), 0, -1)) throw explain_perf_refusal(errno, 0);
  const uint64_t wanted = frequency_hz == 0 ? smallest : std::bit_ceil(record_size * std::max(frequency_hz / 10, 256U));
  const uint64_t allowed = std::max(std::bit_floor(all_sample_rings / cpus.size()), 4 * smallest);
  for (uint64_t size = std::min(wanted, allowed); size >= smallest; size /= 2) {
    std::vector<CpuRings> all;
    for (const int cpu : cpus) {
      CpuRings rings = {
          cpu, PerfRing::create(cpu, std::clamp(size / (for_samples ? 16 : 8), smallest / 2, 4 * smallest), 1)};
      if (rings.side_band && for_samples)
        rings.samples = PerfRing::create(cpu, size, static_cast<uint32_t>(std::min(size / 4, 32 * record_size)));
      if (!rings.side_band || (for_samples && !rings.samples)) break;
      all.push_back(std::move(rings));
    }
    if (all.size() == cpus.size()) return all;
  }
  if (errno == EMFILE) throw explain_perf_refusal(EMFILE, 0);
  throw Failure("cannot lock memory for the sample buffers; raise 'ulimit -l', or end your other profilers");
}

}  // namespace unspool::sources
