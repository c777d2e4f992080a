#include "capture/bpf_copier.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "arch/architectures.h"
#include "process/kernel_registers.h"
#include "support/failure.h"

namespace unspool::capture {
namespace {

constexpr uint64_t all_rings_size = 16 << 20;  // a ring is mapped twice, and counts twice as resident
constexpr uint64_t smallest_ring = 2 << 20;
constexpr uint64_t largest_ring = 8 << 20;
constexpr uint64_t most_bytes_a_drain = 32 << 20;

[[noreturn]] void refuse(int error) {
  if (error == EPERM || (error == EACCES && geteuid() != 0)) {
    throw Failure("the bpf engine needs CAP_BPF and CAP_PERFMON ({}); run as root, or leave out --engine",
                  error_text(error));
  }
  throw Failure("the kernel does not take the bpf engine's program ({}); it needs Linux 5.15 or later with BTF",
                error_text(error));
}

uint64_t own_pid_namespace() {
  struct stat status = {};
  if (stat("/proc/self/ns/pid", &status) != 0) throw Failure("cannot read /proc/self/ns/pid: {}", error_text());
  return status.st_ino;
}

ParsedRecord start_sample(const SampleMessage& message) {
  ParsedRecord record = {{message.time_ns, message.pid, message.tid}, message.source_id};
  Sampled& sample = record.event.what.emplace<Sampled>();
  sample.kernel_frames.assign(
      message.kernel_frames, message.kernel_frames + std::min<uint32_t>(message.kernel_frame_count, max_kernel_frames));
  sample.in_kernel = !sample.kernel_frames.empty();
  if (message.has_user_mode != 0) {
    sample.user = process::snapshot_of_kernel_registers(reinterpret_cast<const uint64_t*>(message.registers));
    sample.user.vector_length = message.vector_length;
  }
  return record;
}

}  // namespace

BpfCopier::BpfCopier(const std::vector<int>& cpus, uint32_t frequency_hz)
    : object_(nullptr, bpf_object__close), reader_(nullptr, ring_buffer__free) {
  const auto ring_size =
      static_cast<uint32_t>(std::clamp(std::bit_floor(all_rings_size / cpus.size()), smallest_ring, largest_ring) *
                            (frequency_hz > 2000 ? 2 : 1));
  load({ring_size / 8, own_pid_namespace(), HostArch::kernel_register_count * 8,
        HostArch::kernel_register_indices[HostArch::sp], HostArch::red_zone},
       cpus.back() + 1);
  for (const int cpu : cpus) add_ring(cpu, ring_size);
}

BpfCopier::~BpfCopier() = default;

void BpfCopier::load(const CopierSettings& settings, int cpu_limit) {
  libbpf_set_print(nullptr);
  const std::span<const uint8_t> bytes = bpf_object_bytes();
  object_.reset(bpf_object__open_mem(bytes.data(), bytes.size(), nullptr));
  if (!object_) refuse(errno);
  int error =
      bpf_map__set_initial_value(bpf_object__find_map_by_name(object_.get(), ".rodata"), &settings, sizeof settings);
  if (error == 0) error = bpf_map__set_max_entries(bpf_object__find_map_by_name(object_.get(), "rings"), cpu_limit);
  if (error == 0) error = bpf_object__load(object_.get());
  if (error != 0) refuse(-error);
}

void BpfCopier::add_ring(int cpu, uint32_t size) {
  Assembler& assembler = assemblers_.emplace_back(
      Assembler{*this, cpu, Descriptor(bpf_map_create(BPF_MAP_TYPE_RINGBUF, "unspool_stacks", 0, 0, size, nullptr))});
  const int ring = assembler.ring.get();
  if (ring < 0 ||
      bpf_map_update_elem(bpf_object__find_map_fd_by_name(object_.get(), "rings"), &cpu, &ring, BPF_ANY) != 0)
    refuse(errno);

  const ring_buffer_sample_fn take = [](void* context, void* message, size_t message_size) {
    Assembler& receiver = *static_cast<Assembler*>(context);
    receiver.take(message, message_size);
    // A ring that fills as fast as it is read must not keep the drain for ever.
    uint64_t& left = receiver.owner.bytes_left_;
    left -= std::min(left, message_size);
    return left > 0 ? 0 : -EAGAIN;
  };
  if (!reader_) {
    reader_.reset(ring_buffer__new(ring, take, &assembler, nullptr));
    if (!reader_) refuse(errno);
  } else if (ring_buffer__add(reader_.get(), ring, take, &assembler) != 0) {
    refuse(errno);
  }
}

bool BpfCopier::attach(const Descriptor& event) const {
  const int program = bpf_program__fd(bpf_object__next_program(object_.get(), nullptr));
  return ioctl(event.get(), PERF_EVENT_IOC_SET_BPF, program) == 0;
}

int BpfCopier::descriptor() const { return ring_buffer__epoll_fd(reader_.get()); }

void BpfCopier::drain(const TakeSample& take) {
  take_ = &take;
  bytes_left_ = most_bytes_a_drain * assemblers_.size();
  ring_buffer__consume(reader_.get());
  take_ = nullptr;
}

uint64_t BpfCopier::lost() const {
  const uint32_t key = 0;
  uint64_t count = 0;
  bpf_map_lookup_elem(bpf_object__find_map_fd_by_name(object_.get(), "lost"), &key, &count);
  return count;
}

// A full ring may have had no room for the end of a sample, so the start of the next ends it too.
void BpfCopier::Assembler::take(const void* message, size_t size) {
  if (size == sizeof(PageMessage)) return add_page(*static_cast<const PageMessage*>(message));
  finish();
  if (size == sizeof(SampleMessage)) sample = start_sample(*static_cast<const SampleMessage*>(message));
}

void BpfCopier::Assembler::add_page(const PageMessage& page) {
  if (page.address == 0) return;
  if (parts.empty() || parts.back().end() != page.address) parts.push_back({nullptr, 0, page.address});
  parts.back().size += sizeof page.bytes;
  bytes.insert(bytes.end(), std::begin(page.bytes), std::end(page.bytes));
}

void BpfCopier::Assembler::finish() {
  if (!sample) return;
  const uint8_t* data = bytes.data();
  for (Region& part : parts) part.data = std::exchange(data, data + part.size);
  process::Snapshot& user = std::get<Sampled>(sample->event.what).user;
  if (!parts.empty()) {
    user.stack = parts[0];
    user.more_stack.assign(parts.begin() + 1, parts.end());
  }
  (*owner.take_)(std::move(*sample), cpu);
  sample.reset();
  parts.clear();
  bytes.clear();
}

}  // namespace unspool::capture
