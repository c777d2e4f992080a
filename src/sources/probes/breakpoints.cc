#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "sources/perf/perf_refusal.h"
#include "sources/probes/probe_roles.h"
#include "sources/probes/prober.h"
#include "sources/probes/sampler_gate.h"
#include "sources/probes/thread_breakpoints.h"
#include "support/clock.h"
#include "support/failure.h"
#include "target/procfs.h"
#include "unwind/arch/architectures.h"
#include "unwind/elf/program_kind.h"

namespace unspool::sources::probes {
namespace {

using Copy = BreakpointSite::Copy;

// Elsewhere the kernel steps a thread past a breakpoint, which a signal's handler would undo.
constexpr bool can_signal = HostArch::elf_machine == EM_X86_64;

bool takes_sampler(const char* program) { return inspect_program(program).kind == ProgramKind::ordinary; }

size_t require_breakpoints(const std::string& uprobe_advice) {
  if (const size_t count = BreakpointRings::count_breakpoints()) return count;
  if (errno == EACCES || errno == EPERM || errno == ENOSYS) throw explain_perf_refusal(errno, 0);
  throw Failure("there are no hardware breakpoints here ({}). {}", error_text(), uprobe_advice);
}

// In a process that has come to the gate, each thread has breakpoints of its own, and waits at each entry until the
// ring buffers have been drained. In any other, threads and children inherit them, and never wait.
class Breakpoints final : public Prober {
 public:
  explicit Breakpoints(const std::string& uprobe_advice) : count_(require_breakpoints(uprobe_advice)) {}

  const char* name() const override { return "hardware breakpoints"; }

  Capacity capacity(pid_t pid) const override {
    const auto process = processes_.find(pid);
    return {count_, process != processes_.end() && process->second.is_gated};
  }

  Gate* open_gate(const Scope& scope, std::span<const pid_t> /*processes*/) override {
    Path storage;
    if (scope.kind == Scope::Kind::command && takes_sampler(search_path(scope.path.c_str(), storage))) gate_.emplace();
    return gate_ ? &*gate_ : nullptr;
  }

  std::vector<std::string> environment() const override {
    return gate_ ? gate_->environment() : std::vector<std::string>();
  }

  bool expects_hold(pid_t pid) const override {
    const auto process = processes_.find(pid);
    if (process != processes_.end() && (process->second.is_gated || !process->second.sites.empty()))
      return process->second.is_gated;
    return gate_ && takes_sampler(fmt::format("/proc/{}/exe", pid).c_str());
  }

  // The thread's hits so far must still find its process as it was.
  void follow(const Event& event) override {
    const auto pid = static_cast<pid_t>(event.pid);
    const auto tid = static_cast<pid_t>(event.tid);
    if (std::holds_alternative<Renamed>(event.what)) processes_[pid].exec_ns = event.time_ns;
    read_rings();
    const auto process = processes_.find(pid);
    const auto* forked = std::get_if<Forked>(&event.what);
    if (forked != nullptr && pid == tid) return inherit(pid, static_cast<pid_t>(forked->parent_pid), event.time_ns);
    if (process == processes_.end()) return;
    if (forked != nullptr) {
      if (process->second.is_gated) update_thread(process->second, tid);
    } else if (std::holds_alternative<Exited>(event.what)) {
      process->second.threads.erase(tid);
      process->second.first_sources.erase(tid);
    } else {
      (process->second = {}).exec_ns = event.time_ns;
    }
  }

  void take_hold(Hold& hold, std::vector<Event>& events) override {
    drain(events);
    if (!can_signal) return;
    // One that has gone on may run another program by now, which has no handler for the signal.
    if (hold.reason == hold_new_process && gate_ && gate_->is_waiting(hold))
      processes_[hold.pid] = {.is_gated = true, .exec_ns = processes_[hold.pid].exec_ns};
    const auto process = processes_.find(hold.pid);
    if (process == processes_.end() || !process->second.is_gated) return;
    if (hold.reason != hold_breakpoint) return update_thread(process->second, hold.tid).set_stack_top(hold.stack_top);
    const ThreadBreakpoints::Signals signals = thread_of(process->second, hold.tid).take_signals();
    if (signals.count > 0) hold.since_ns = signals.last_ns;
    if ((signals.roles & role_loader) != 0) hold.reason = hold_loader;
  }

  bool place(pid_t pid, std::span<const Probe> probes) override {
    Process& process = processes_[pid];
    std::vector<SitePointer> sites = make_sites(process, probes);
    if (sites == process.sites) return false;
    process.sites = std::move(sites);
    process.room_for_returns = count_ - std::min(count_, count_taken(process.sites));
    // Every breakpoint that has to go does so first, to make room.
    std::erase_if(process.inherited,
                  [&](const auto& set) { return std::ranges::count(process.sites, set.first) == 0; });
    for (auto& [tid, thread] : process.threads) thread.update_returns(process.room_for_returns, process.is_gated);
    if (process.is_gated) {
      for (const pid_t tid : target::list_threads(pid)) update_thread(process, tid);
    } else {
      for (const SitePointer& site : process.sites) set_for_inheritance(pid, process, site);
    }
    return true;
  }

  void find_call_sites_with(const FindCallSite& find) override { find_call_site_ = find; }

  void remove_process(pid_t pid) override {
    read_rings();
    processes_.erase(pid);
  }

  void remove_all() override {
    read_rings();
    processes_.clear();
    if (!rings_.covers_online_cpus()) notes_.insert("Calls on a CPU that came online during the trace are missing.");
  }

  std::vector<int> descriptors() const override { return rings_.descriptors(); }

  void drain(std::vector<Event>& events) override {
    read_rings();
    std::ranges::move(std::exchange(events_, {}), std::back_inserter(events));
  }

  std::set<std::string> notes() const override { return notes_; }

 private:
  // Closing an event removes it from all that have inherited it too.
  using InheritedEvents = std::shared_ptr<std::vector<std::vector<Descriptor>>>;

  struct Process {
    bool is_gated = false;
    uint64_t exec_ns = 0;
    std::vector<SitePointer> sites;
    size_t room_for_returns = 0;
    std::map<SitePointer, InheritedEvents> inherited;
    std::map<pid_t, ThreadBreakpoints> threads;
    std::map<pid_t, std::map<std::pair<SitePointer, int>, uint64_t>> first_sources;  // by thread, site and CPU
  };

  static size_t count_taken(const std::vector<SitePointer>& sites) {
    return sites.size() + std::ranges::count(sites, Copy::burst_and_full, &BreakpointSite::copy);
  }

  // Those that have not changed are the process's present ones.
  std::vector<SitePointer> make_sites(const Process& process, std::span<const Probe> probes) {
    std::map<uint64_t, BreakpointSite> wanted;
    std::map<uint64_t, uint32_t> roles;
    bool awaits_returns = false;
    for (const Probe& probe : probes) {
      wanted[probe.address].function_roles.emplace_back(probe.function, probe.roles);
      roles[probe.address] |= probe.roles;
      awaits_returns |= (probe.roles & role_tail_call) != 0;
    }
    size_t taken = wanted.size() + (awaits_returns ? 1 : 0);
    std::vector<SitePointer> sites;
    for (auto& [address, site] : wanted) {
      site.address = address;
      site.is_inherited = !process.is_gated;
      site.signals = process.is_gated && (roles[address] & (role_entry | role_tail_call | role_loader)) != 0;
      if ((roles[address] & role_entry) != 0)
        site.copy = process.is_gated ? Copy::held : taken++ < count_ ? Copy::burst_and_full : Copy::burst;
      if (site.copy == Copy::burst) {
        notes_.insert(fmt::format("Only the top {} bytes of some stacks were copied: more takes a spare breakpoint.",
                                  rings_.copy_size(Copy::burst)));
      }
      site.set_ns = now_ns();
      const auto same = std::ranges::find_if(process.sites, [&fresh = site](const SitePointer& old) {
        return old->address == fresh.address && old->function_roles == fresh.function_roles && old->copy == fresh.copy;
      });
      sites.push_back(same != process.sites.end() ? *same : std::make_shared<const BreakpointSite>(site));
    }
    return sites;
  }

  ThreadBreakpoints& thread_of(Process& process, pid_t tid) {
    return process.threads.try_emplace(tid, tid, rings_, find_call_site_).first->second;
  }

  ThreadBreakpoints& update_thread(Process& process, pid_t tid) {
    ThreadBreakpoints& thread = thread_of(process, tid);
    thread.set_sites(process.sites);
    return thread;
  }

  void set_for_inheritance(pid_t pid, Process& process, const SitePointer& site) {
    InheritedEvents& events = process.inherited[site];
    if (events) return;
    events = std::make_shared<InheritedEvents::element_type>();
    for (const pid_t tid : target::list_threads(pid)) events->push_back(rings_.open(site, tid));
  }

  void inherit(pid_t pid, pid_t parent_pid, uint64_t forked_ns) {
    processes_.erase(pid);
    const auto parent = processes_.find(parent_pid);
    if (parent == processes_.end() || parent->second.is_gated) return;
    Process& child = processes_[pid];
    child.room_for_returns = parent->second.room_for_returns;
    for (const SitePointer& site : parent->second.sites) {
      if (site->set_ns > forked_ns) continue;
      child.sites.push_back(site);
      child.inherited[site] = parent->second.inherited[site];
    }
  }

  void read_rings() {
    std::set<std::pair<pid_t, pid_t>> moved;
    for (BreakpointHit& hit : rings_.drain(events_)) {
      const auto pid = static_cast<pid_t>(hit.event.pid);
      const auto tid = static_cast<pid_t>(hit.event.tid);
      Process& process = processes_[pid];
      // Before Linux 5.13, an exec leaves breakpoints in place.
      if (hit.site->set_ns < process.exec_ns && process.exec_ns < hit.event.time_ns) continue;
      // A thread that starts while a site is being set may both inherit an event and get its own.
      if (hit.site->is_inherited &&
          process.first_sources[tid].try_emplace({hit.site, hit.cpu}, hit.source_id).first->second != hit.source_id)
        continue;
      ThreadBreakpoints& thread = thread_of(process, tid);
      if (process.is_gated && !thread.has_come_to_gate())
        notes_.insert("The first calls of some threads may be missing: pthread_create() did not start them.");
      thread.take_hit(hit, gate_ && gate_->is_open_since(hit.event.time_ns), events_);
      moved.emplace(pid, tid);
    }
    for (const auto& [pid, tid] : moved) {
      Process& process = processes_[pid];
      try {
        thread_of(process, tid).update_returns(process.room_for_returns, process.is_gated);
      } catch (const Failure& failure) {
        notes_.insert(fmt::format("Some calls have no time: {}", failure.what()));
      }
    }
  }

  const size_t count_;
  BreakpointRings rings_;
  FindCallSite find_call_site_;
  std::optional<SamplerGate> gate_;
  std::map<pid_t, Process> processes_;
  std::vector<Event> events_;  // read, but not yet drained
  std::set<std::string> notes_;
};

}  // namespace

std::unique_ptr<Prober> make_breakpoints(const std::string& uprobe_advice) {
  return std::make_unique<Breakpoints>(uprobe_advice);
}

}  // namespace unspool::sources::probes
