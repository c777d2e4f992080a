#include "trace/uprobes.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <cstdlib>
#include <map>
#include <utility>

#include "arch/architectures.h"
#include "capture/bpf/bpf_object.h"
#include "capture/probe_roles.h"
#include "process/kernel_registers.h"
#include "support/failure.h"
#include "support/untrusted_path.h"
#include "trace/uprobe_links.h"

namespace unspool::trace {
namespace {

using capture::Event;

capture::BpfObject load_program(uint64_t slower_than_ns, bool for_multiple_uprobes) {
  constexpr uint64_t wake_at = 2 << 20;
  const TracerSettings settings = {
      capture::copier_settings(wake_at), slower_than_ns, HostArch::kernel_register_indices[HostArch::pc],
      has_link_register<HostArch> ? HostArch::kernel_register_indices[HostArch::return_column] : 0U, gate_signal};
  capture::BpfObject object(bpf_object_bytes(), std::as_bytes(std::span(&settings, 1)));
  if (for_multiple_uprobes)
    bpf_program__set_expected_attach_type(object.program(), static_cast<bpf_attach_type>(multiple_uprobes));
  object.load();
  return object;
}

Event event_of(const void* message, size_t size) {
  const auto& hit = *static_cast<const HitMessage*>(message);
  Event event = {hit.time_ns, hit.pid, hit.tid};
  auto& sample = event.what.emplace<capture::Sampled>();
  sample.probe = {hit.function, hit.roles, hit.sp, hit.return_address, hit.duration_ns};
  if (size < sizeof(EntryMessage)) return event;
  const auto* entry = static_cast<const EntryMessage*>(message);
  sample.user = process::snapshot_of_kernel_registers(reinterpret_cast<const uint64_t*>(entry->registers));
  sample.user.vector_length = entry->vector_length;
  sample.user.stack = {reinterpret_cast<const uint8_t*>(entry + 1),
                       std::min<uint64_t>(entry->stack_size, size - sizeof *entry), entry->stack_address};
  sample.keep_stack();
  return event;
}

class Uprobes final : public Prober {
 public:
  explicit Uprobes(uint64_t slower_than_ns)
      : object_(load_program(slower_than_ns, true)), reader_(nullptr, ring_buffer__free) {
    // The variable lets the tests take the way of older kernels.
    as_one_link_ =
        secure_getenv("UNSPOOL_SINGLE_UPROBES") == nullptr && has_multiple_uprobes(object_.program_descriptor());
    if (!as_one_link_) object_ = load_program(slower_than_ns, false);
    const ring_buffer_sample_fn take = [](void* context, void* message, size_t size) {
      Uprobes& self = *static_cast<Uprobes*>(context);
      self.drained_->push_back(event_of(message, size));
      // A ring that fills as fast as it is read must not keep the drain for ever.
      self.bytes_left_ -= std::min(self.bytes_left_, size);
      return self.bytes_left_ > 0 ? 0 : -EAGAIN;
    };
    reader_.reset(ring_buffer__new(object_.map_descriptor("ring"), take, this, nullptr));
    if (!reader_) capture::BpfObject::refuse(errno);
  }

  const char* name() const override { return "uprobes"; }
  size_t capacity() const override { return SIZE_MAX; }

  // A probe belongs to a place in a file, wherever and however often the process maps that. So none has to go.
  // It keeps the roles that it first had: a second probe for the same function would count its calls twice.
  bool place(pid_t pid, std::span<const Probe> probes) override {
    Placed& placed = processes_[pid];
    std::map<const LoadedModule*, UprobeSet> sets;
    for (const Probe& probe : probes) {
      const process::MappingInfo& mapping = probe.module->mapping;
      const uint64_t offset = probe.address - mapping.start + mapping.offset;
      const uint64_t cookie =
          static_cast<uint64_t>(pid) << cookie_process_shift | probe.function << cookie_function_shift | probe.roles;
      const uint32_t purpose = (probe.roles & role_loader) != 0 ? UINT32_MAX : probe.function;
      if (!placed.probes.emplace(probe.module->module, offset, purpose).second) continue;
      sets[probe.module].offsets.push_back(offset);
      sets[probe.module].cookies.push_back(cookie);
    }
    for (auto& [module, set] : sets) {
      for (Descriptor& link : attach(pid, module->mapping, set)) placed.links.push_back(std::move(link));
    }
    return !sets.empty();
  }

  void remove_process(pid_t pid) override {
    if (auto process = processes_.extract(pid)) closer_.close(std::move(process.mapped().links));
  }

  void remove_all() override {
    while (!processes_.empty()) remove_process(processes_.begin()->first);
  }

  Signal claim_signal(pid_t tid, const siginfo_t& origin) override {
    const bool is_ours =
        origin.si_code == SI_KERNEL && bpf_map_delete_elem(object_.map_descriptor("signalled"), &tid) == 0;
    return is_ours ? Signal::from_loader : Signal::not_ours;
  }

  std::vector<int> descriptors() const override { return {ring_buffer__epoll_fd(reader_.get())}; }

  void drain(std::vector<Event>& events) override {
    drained_ = &events;
    bytes_left_ = 64 << 20;
    ring_buffer__consume(reader_.get());
    const auto lost = object_.read_value<uint64_t>("lost", 0);
    if (lost > lost_) events.emplace_back().what = capture::Lost{lost - std::exchange(lost_, lost)};
  }

  void add_totals_to(std::vector<profile::TracedFunction>& functions) const override {
    for (uint32_t id = 0; id < functions.size(); ++id) {
      const auto quick = object_.read_value<QuickCalls>("quick_calls", id);
      profile::TracedFunction& function = functions[id];
      function = {function.name, quick.calls, 0, quick.left_by_tail_call, quick.total_ns, quick.longest_ns};
      for (uint32_t bucket = 0; bucket < duration_bucket_count; ++bucket) {
        if (quick.histogram[bucket] != 0) function.returned += function.histogram[bucket] = quick.histogram[bucket];
      }
    }
  }

 private:
  struct Placed {
    std::set<std::tuple<const process::Module*, uint64_t, uint32_t>> probes;  // with offset and function
    std::vector<Descriptor> links;
  };

  // A probe at the same offset of another file could fall inside an instruction.
  static Descriptor open_mapped_file(pid_t pid, const process::MappingInfo& mapping) {
    if (Descriptor file = hold(process::path_of_mapped_file(pid, mapping))) return file;
    Descriptor file = open_untrusted_path(fmt::format("/proc/{}/root{}", pid, mapping.path));
    struct stat status = {};
    if (file && fstat(file.get(), &status) == 0 && status.st_ino == mapping.inode) return file;
    throw Failure("cannot probe {}: {}", mapping.path, file ? "it has been replaced" : error_text());
  }

  std::vector<Descriptor> attach(pid_t pid, const process::MappingInfo& mapping, UprobeSet& set) const {
    const Descriptor file = open_mapped_file(pid, mapping);
    set.path = path_in_proc(file);
    std::vector<Descriptor> links = attach_uprobes(object_.program_descriptor(), pid, set, as_one_link_);
    if (links.empty()) throw Failure("the kernel refuses a uprobe in {}: {}", mapping.path, error_text());
    return links;
  }

  capture::BpfObject object_;
  std::unique_ptr<ring_buffer, void (*)(ring_buffer*)> reader_;
  bool as_one_link_ = false;
  LinkCloser closer_;
  std::map<pid_t, Placed> processes_;
  std::vector<Event>* drained_ = nullptr;  // during a drain
  size_t bytes_left_ = 0;                  // that this drain may still take
  uint64_t lost_ = 0;
};

}  // namespace

std::unique_ptr<Prober> make_uprobes(uint64_t slower_than_ns) { return std::make_unique<Uprobes>(slower_than_ns); }

}  // namespace unspool::trace
