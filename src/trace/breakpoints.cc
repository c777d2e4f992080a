#include "trace/breakpoints.h"

#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "arch/architectures.h"
#include "capture/perf/perf_refusal.h"
#include "capture/perf/perf_ring.h"
#include "capture/perf_record.h"
#include "capture/probe_roles.h"
#include "process/procfs.h"
#include "support/failure.h"

namespace unspool::trace {
namespace {

using capture::Event;

perf_event_attr attributes_for(uint64_t address, uint32_t roles) {
  constexpr uint32_t largest_copy = 65528;
  perf_event_attr attributes = capture::dummy_event_attributes();
  attributes.type = PERF_TYPE_BREAKPOINT;
  attributes.config = 0;
  attributes.bp_type = HW_BREAKPOINT_X;
  attributes.bp_addr = address;
  attributes.bp_len = HostArch::instruction_alignment == 1 ? sizeof(long) : HostArch::instruction_alignment;
  attributes.sample_period = 1;
  attributes.sample_id_all = 1;
  attributes.disabled = 1;
  attributes.sample_type =
      PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
  attributes.sample_regs_user = capture::user_register_mask(HostArch::elf_machine);
  attributes.sample_stack_user = (roles & role_entry) != 0 ? largest_copy : sizeof(uint64_t);
  return attributes;
}

size_t count_breakpoints() {
  std::vector<Descriptor> events;
  const perf_event_attr attributes = attributes_for(reinterpret_cast<uint64_t>(&count_breakpoints), role_exit);
  while (Descriptor event = capture::open_perf_event(attributes, 0, -1)) {
    events.push_back(std::move(event));
    if (events.size() == 16) break;
  }
  if (events.empty() && (errno == EACCES || errno == EPERM || errno == ENOSYS))
    throw capture::explain_perf_refusal(errno, 0);
  if (events.empty())
    throw Failure("there are no hardware breakpoints here ({}); run as root, to trace with uprobes", error_text());
  return events.size();
}

// A record takes the full size of its copy, so few fit. Without privilege, the rings are halved until they do.
std::map<int, std::unique_ptr<capture::PerfRing>> create_rings() {
  const std::vector<int> cpus = capture::online_cpus();
  for (uint32_t size = 16 << 20; size >= 128 << 10; size /= 2) {
    std::map<int, std::unique_ptr<capture::PerfRing>> rings;
    const auto create = [&](int cpu) {
      return (rings[cpu] = capture::PerfRing::create(cpu, size, size / 8)) != nullptr;
    };
    if (size * cpus.size() <= 128 << 20 && std::ranges::all_of(cpus, create)) return rings;
  }
  throw Failure("cannot lock memory for the buffers; raise 'ulimit -l', or end your other profilers");
}

// Each entry also sends its thread to the gate, where it waits until the rings have been drained. So none overflows,
// however quickly calls come and however late we are scheduled.
class Breakpoints final : public Prober {
 public:
  const char* name() const override { return "hardware breakpoints"; }
  size_t capacity() const override { return capacity_; }
  void use_gate() override { has_gate_ = true; }

  bool place(pid_t pid, std::span<const Probe> probes) override {
    std::map<uint64_t, Meanings> wanted;
    for (const Probe& probe : probes) wanted[probe.address].emplace_back(probe.function, probe.roles);
    Process& process = processes_[pid];
    if (wanted == process.wanted) return false;
    process.wanted = std::move(wanted);
    for (const pid_t tid : process::list_threads(pid)) add_thread(pid, tid);
    return true;
  }

  void add_thread(pid_t pid, pid_t tid) override {
    const auto process = processes_.find(pid);
    if (process == processes_.end()) return;
    const std::map<uint64_t, Meanings>& wanted = process->second.wanted;
    Thread& thread = process->second.threads[tid];
    std::erase_if(thread, [&](const auto& set) {
      return !wanted.contains(set.first) || wanted.at(set.first) != *set.second.meanings;
    });
    for (const auto& [address, meanings] : wanted) {
      if (!thread.contains(address)) thread.emplace(address, open(pid, tid, address, meanings));
    }
  }

  void remove_thread(pid_t pid, pid_t tid) override {
    if (const auto process = processes_.find(pid); process != processes_.end()) process->second.threads.erase(tid);
  }

  void remove_process(pid_t pid) override { processes_.erase(pid); }
  void remove_all() override { processes_.clear(); }

  Signal claim_signal(pid_t /*tid*/, const siginfo_t& origin) override {
    if (origin.si_code != POLL_IN) return Signal::not_ours;
    return loader_descriptors_.contains(origin.si_fd) ? Signal::from_loader : Signal::from_entry;
  }

  std::vector<int> descriptors() const override {
    std::vector<int> result;
    result.reserve(rings_.size());
    for (const auto& [cpu, ring] : rings_) result.push_back(ring->descriptor());
    return result;
  }

  void drain(std::vector<Event>& events) override {
    const auto layout = capture::RecordLayout::of(attributes_for(0, role_entry), HostArch::elf_machine);
    for (const auto& [cpu, ring] : rings_) {
      ring->drain([&](const Region& record) { take(record, layout, events); });
    }
    // Only now can no record be left of a breakpoint that has gone.
    if (by_event_id_.size() > forget_at_) {
      std::erase_if(by_event_id_, [](const auto& entry) { return entry.second.is_set.expired(); });
      forget_at_ = 2 * by_event_id_.size() + 1024;
    }
  }

 private:
  using Meanings = std::vector<std::pair<uint32_t, uint32_t>>;  // functions and roles

  struct Breakpoint {
    std::shared_ptr<const Meanings> meanings;
    std::vector<Descriptor> events;  // one for each CPU, as each has its own ring
  };

  struct Source {
    Meanings meanings;
    std::weak_ptr<const Meanings> is_set;
  };

  using Thread = std::map<uint64_t, Breakpoint>;

  struct Process {
    std::map<uint64_t, Meanings> wanted;
    std::map<pid_t, Thread> threads;
  };

  Breakpoint open(pid_t pid, pid_t tid, uint64_t address, const Meanings& meanings) {
    uint32_t roles = 0;
    for (const auto& [function, own_roles] : meanings) roles |= own_roles;
    Breakpoint breakpoint = {std::make_shared<Meanings>(meanings)};
    for (const auto& [cpu, ring] : rings_) {
      Descriptor event = capture::open_perf_event(attributes_for(address, roles), tid, cpu);
      if (!event && errno == ESRCH) break;
      if (!event && errno == ENOSPC)
        throw Failure("process {} has no hardware breakpoint left; is a debugger using them?", pid);
      uint64_t id = 0;
      if (!event || !ring->attach(event) || ioctl(event.get(), PERF_EVENT_IOC_ID, &id) != 0)
        throw capture::explain_perf_refusal(errno, pid);
      by_event_id_[id] = {meanings, breakpoint.meanings};
      loader_descriptors_.erase(event.get());
      if ((roles & role_loader) != 0) loader_descriptors_.insert(event.get());
      if (has_gate_ && (roles & (role_entry | role_loader)) != 0) signal_at_each_hit(event, tid);
      ioctl(event.get(), PERF_EVENT_IOC_ENABLE, 0);
      breakpoint.events.push_back(std::move(event));
    }
    return breakpoint;
  }

  static void signal_at_each_hit(const Descriptor& event, pid_t tid) {
    const f_owner_ex owner = {F_OWNER_TID, tid};
    fcntl(event.get(), F_SETOWN_EX, &owner);
    fcntl(event.get(), F_SETSIG, gate_signal);
    fcntl(event.get(), F_SETFL, O_ASYNC);
  }

  void take(const Region& record, const capture::RecordLayout& layout, std::vector<Event>& events) const {
    capture::ParsedRecord parsed = capture::parse_record(record, layout);
    const auto* hit = std::get_if<capture::Sampled>(&parsed.event.what);
    if (hit == nullptr) return events.push_back(std::move(parsed.event));
    const auto source = by_event_id_.find(parsed.source_id);
    if (source == by_event_id_.end()) return;
    const uint64_t sp = hit->user.registers[HostArch::sp];
    uint64_t return_address = HostArch::strip_return_address(hit->user.registers[HostArch::return_column]);
    if (!has_link_register<HostArch> && !hit->user.stack.read(sp, return_address)) return_address = 0;
    for (const auto& [function, roles] : source->second.meanings) {
      if ((roles & role_loader) != 0) continue;
      events.push_back({parsed.event.time_ns, parsed.event.pid, parsed.event.tid});
      auto& sample = events.back().what.emplace<capture::Sampled>();
      sample.probe = {function, roles, sp, return_address};
      if ((roles & role_entry) == 0) continue;
      sample.user = hit->user;
      sample.keep_stack();
    }
  }

  const size_t capacity_ = count_breakpoints();
  const std::map<int, std::unique_ptr<capture::PerfRing>> rings_ = create_rings();
  bool has_gate_ = false;
  std::map<pid_t, Process> processes_;
  std::unordered_map<uint64_t, Source> by_event_id_;
  size_t forget_at_ = 1024;
  std::set<int> loader_descriptors_;
};

}  // namespace

std::unique_ptr<Prober> make_breakpoints() { return std::make_unique<Breakpoints>(); }

}  // namespace unspool::trace
