#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/ioctl.h>

#include <map>
#include <utility>

#include "sources/bpf/bpf_object.h"
#include "sources/bpf/tick_assembler.h"
#include "sources/perf/perf_refusal.h"
#include "sources/perf/perf_ring.h"
#include "sources/probes/calling_convention.h"
#include "sources/probes/prober.h"
#include "sources/probes/process_uprobes.h"
#include "sources/probes/ptrace_gate.h"
#include "support/failure.h"
#include "target/kernel_registers.h"
#include "unwind/arch/architectures.h"

namespace unspool::sources::probes {
namespace {

BpfObject load_programs(uint64_t slower_than_ns, bool keeps_arguments) {
  constexpr uint64_t wakeup_watermark = 2 << 20;
  const TracerSettings settings = {
      copier_settings(wakeup_watermark), slower_than_ns,
      has_link_register<HostArch> ? HostArch::kernel_register_indices[HostArch::return_column] : 0U,
      HostArch::kernel_register_indices[calling_convention.result], keeps_arguments && slower_than_ns != 0};
  BpfObject object(bpf_object_bytes(), std::as_bytes(std::span(&settings, 1)));
  bpf_program__set_expected_attach_type(object.program("on_multiple_probe"),
                                        static_cast<bpf_attach_type>(multiple_uprobes));
  object.resize_map("preempters", online_cpus().back() + 1);
  if (settings.keeps_arguments == 0) object.resize_map("entry_registers", 1);
  if (slower_than_ns == 0) object.resize_map("call_counts", 1);
  object.load();
  return object;
}

Event event_of(const void* message, size_t size, target::TickCopy tick) {
  const auto& hit = *static_cast<const HitMessage*>(message);
  Event event = {hit.time_ns, hit.pid, hit.tid};
  auto& sample = event.what.emplace<Sampled>();
  sample.probe = {hit.function,  hit.roles, hit.sp,      hit.return_address, hit.duration_ns,
                  hit.goroutine, 0,         hit.held_ns, hit.result};
  if (size < sizeof(EntryMessage)) return event;
  const auto* entry = static_cast<const EntryMessage*>(message);
  sample.user = target::snapshot_of_kernel_registers(reinterpret_cast<const uint64_t*>(entry->registers));
  sample.user.vector_length = entry->vector_length;
  sample.user.go = entry->go;
  const Region bytes = {reinterpret_cast<const uint8_t*>(entry + 1), size - sizeof *entry};
  sample.user.stack = bytes.from(0, entry->stack_size).moved_to(entry->stack_address);
  if (const Region other = bytes.from(entry->stack_size, entry->other_size); !other.empty())
    sample.user.more_stack = {other.moved_to(entry->other_address)};
  sample.user.tick = std::move(tick);
  sample.keep_stack();
  return event;
}

class Uprobes final : public Prober {
 public:
  Uprobes(uint64_t slower_than_ns, bool keeps_arguments)
      : object_(load_programs(slower_than_ns, keeps_arguments)),
        reader_(nullptr, ring_buffer__free),
        linker_(object_.program_descriptor("on_single_probe"), object_.program_descriptor("on_multiple_probe")),
        gate_(start_ptrace_gate(object_)) {
    const ring_buffer_sample_fn take = [](void* context, void* message, size_t size) {
      Uprobes& self = *static_cast<Uprobes*>(context);
      self.take_message(message, size);
      // A ring buffer that fills as fast as it is read must not keep the drain for ever.
      self.bytes_left_ -= std::min(self.bytes_left_, size);
      return self.bytes_left_ > 0 ? 0 : -EAGAIN;
    };
    reader_.reset(ring_buffer__new(object_.map_descriptor("ring"), take, this, nullptr));
    if (!reader_) BpfObject::refuse(errno);
  }

  const char* name() const override { return "uprobes"; }
  Capacity capacity(pid_t /*pid*/) const override { return {.removes_slowly = !linker_.has_multiple_uprobes()}; }

  // Threads that start from here on inherit the event. The second round is for those that started during the first.
  Gate* open_gate(const Scope& scope, std::span<const pid_t> processes) override {
    std::set<pid_t> watched;
    for (int round = 0; round < 2; ++round) {
      for (const pid_t pid : processes) {
        for (const pid_t tid : target::list_threads(pid)) {
          if (watched.insert(tid).second) watch_page_faults(tid, scope.kind == Scope::Kind::command);
        }
      }
    }
    return gate_.get();
  }

  void follow(const Event& event) override {
    const auto pid = static_cast<pid_t>(event.pid);
    const auto tid = static_cast<pid_t>(event.tid);
    const auto found = processes_.find(pid);
    if (found == processes_.end()) return;
    Process& process = found->second;
    if (std::holds_alternative<Exited>(event.what)) {
      process.has_lost_leader |= tid == pid;
      process.probes.remove_thread(tid);
    } else if (std::holds_alternative<Forked>(event.what) && tid != pid) {
      process.probes.add_thread(tid);
    } else if (process.has_lost_leader || process.probes.is_per_thread()) {
      remove_process(pid);  // an exec has given its id to another thread, or a fork to another process
    }
  }

  void take_hold(Hold& hold, std::vector<Event>& /*events*/) override {
    const auto found = processes_.find(hold.pid);
    if (found == processes_.end()) return;
    Process& process = found->second;
    if (hold.reason == hold_new_thread) process.probes.add_thread(hold.tid);
    if (hold.reason == hold_leader_exit) outlive_leader(hold.pid, process);
    if (hold.reason == hold_idle_return_site) {
      const ReturnSite site = site_of(hold, process);
      bpf_map_delete_elem(object_.map_descriptor("return_sites"), &site);
      process.probes.remove_return(hold.address, hold.function);
    }
  }

  void discount(pid_t tid, uint64_t held_ns) override {
    auto task = object_.read_value<Task>("held_goroutines", tid);
    bpf_map_delete_elem(object_.map_descriptor("held_goroutines"), &tid);
    if (task.goroutine == 0) task.id = tid;
    write("held_times", task, object_.read_value<uint64_t>("held_times", task) + held_ns);
  }

  bool place(pid_t pid, std::span<const Probe> probes) override {
    Process& process = processes_.try_emplace(pid, pid, ++last_generation_, linker_).first->second;
    process.layout = ++last_layout_;
    publish(pid, process);
    process.has_lost_leader |= target::has_ended(pid);
    const bool was_unprobed = process.has_lost_leader && outlive_leader(pid, process);
    return process.probes.add(probes) || was_unprobed;
  }

  // Each link takes time to remove, and older kernels remove only one at once.
  bool place_return(const Hold& hold, std::span<const Probe> wanted) override {
    const auto found = processes_.find(hold.pid);
    if (found == processes_.end()) return false;
    ProcessUprobes& probes = found->second.probes;
    bool is_placed = !wanted.empty() && probes.return_count() < (capacity(hold.pid).removes_slowly ? 64 : 1024);
    try {
      if (is_placed) probes.add_return(wanted);
    } catch (const Failure&) {
      is_placed = false;  // some instructions take no uprobe
    }
    write("return_sites", site_of(hold, found->second), ReturnSiteState{1, 0});
    return is_placed;
  }

  void copy_at_ticks(pid_t pid, const TickLayout& layout) const override { publish_tick_layout(object_, pid, layout); }

  void remove_process(pid_t pid) override {
    bpf_map_delete_elem(object_.map_descriptor("processes"), &pid);
    processes_.erase(pid);
  }

  void remove_all() override {
    page_faults_.clear();
    while (!processes_.empty()) remove_process(processes_.begin()->first);
  }

  std::vector<int> descriptors() const override { return {ring_buffer__epoll_fd(reader_.get())}; }

  void drain(std::vector<Event>& events) override {
    drained_ = &events;
    bytes_left_ = 64 << 20;
    ring_buffer__consume(reader_.get());
    const auto lost = object_.read_value<uint64_t>("lost", 0);
    if (lost > lost_) events.emplace_back().what = Lost{lost - std::exchange(lost_, lost)};
  }

  std::optional<int> call_counts() const override { return object_.map_descriptor("call_counts"); }

  void add_totals_to(std::vector<profile::TracedFunction>& functions) const override {
    for (uint32_t id = 0; id < functions.size(); ++id) {
      const auto quick = object_.read_value<QuickCalls>("quick_calls", id);
      profile::TracedFunction& function = functions[id];
      function = {function.name, quick.calls, 0, 0, quick.total_ns, quick.longest_ns};
      for (uint32_t bucket = 0; bucket < duration_bucket_count; ++bucket) {
        if (quick.histogram[bucket] != 0) function.returned += function.histogram[bucket] = quick.histogram[bucket];
      }
    }
  }

 private:
  struct Process {
    Process(pid_t pid, uint16_t generation, UprobeLinker& linker) : probes(pid, generation, linker) {}

    ProcessUprobes probes;
    uint32_t layout = 0;
    bool has_lost_leader = false;
  };

  // A thread's pages come before its hit.
  void take_message(const void* message, size_t size) {
    if (size == sizeof(PageMessage)) {
      const auto& header = *static_cast<const TickHeader*>(message);
      return ticks_[header.tid].add(header);
    }
    const auto pages = ticks_.extract(static_cast<const HitMessage*>(message)->tid);
    drained_->push_back(event_of(message, size, pages ? pages.mapped().result() : target::TickCopy()));
  }

  static ReturnSite site_of(const Hold& hold, const Process& process) {
    return {hold.address, static_cast<uint32_t>(hold.pid), process.layout, hold.function};
  }

  void write(const char* map, const auto& key, const auto& value) const {
    if (bpf_map_update_elem(object_.map_descriptor(map), &key, &value, BPF_ANY) != 0)
      throw Failure("the kernel's table of {} takes no more: {}", map, error_text());
  }

  void publish(pid_t pid, const Process& process) const {
    write("processes", pid, ProbedProcess{process.probes.generation(), process.probes.is_per_thread(), process.layout});
  }

  // True if that has given any function new probes.
  bool outlive_leader(pid_t pid, Process& process) {
    if (process.probes.is_per_thread()) return false;
    process.probes.make_per_thread(++last_generation_);
    publish(pid, process);
    return process.probes.has_functions();
  }

  void watch_page_faults(pid_t tid, bool from_exec_on) {
    perf_event_attr attributes = dummy_event_attributes();
    attributes.config = PERF_COUNT_SW_PAGE_FAULTS;
    attributes.sample_period = 1;
    attributes.inherit = 1;
    attributes.disabled = 1;
    attributes.enable_on_exec = from_exec_on;
    Descriptor event = open_perf_event(attributes, tid, -1);
    if (!event && errno == ESRCH) return;
    if (!event || ioctl(event.get(), PERF_EVENT_IOC_SET_BPF, object_.program_descriptor("on_page_fault")) != 0)
      throw explain_perf_refusal(errno, tid);
    if (!from_exec_on) ioctl(event.get(), PERF_EVENT_IOC_ENABLE, 0);
    page_faults_.push_back(std::move(event));
  }

  BpfObject object_;
  std::unique_ptr<ring_buffer, void (*)(ring_buffer*)> reader_;
  UprobeLinker linker_;
  std::unique_ptr<Gate> gate_;
  std::vector<Descriptor> page_faults_;
  std::map<pid_t, Process> processes_;
  std::map<uint32_t, TickAssembler> ticks_;  // by thread
  uint16_t last_generation_ = 0;
  uint32_t last_layout_ = 0;
  std::vector<Event>* drained_ = nullptr;  // during a drain
  size_t bytes_left_ = 0;                  // that this drain may still take
  uint64_t lost_ = 0;
};

}  // namespace

std::unique_ptr<Prober> make_uprobes(uint64_t slower_than_ns, bool keeps_arguments) {
  return std::make_unique<Uprobes>(slower_than_ns, keeps_arguments);
}

}  // namespace unspool::sources::probes
