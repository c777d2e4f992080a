#include "sources/probes/trace_engine.h"

#include <fmt/format.h>
#include <linux/capability.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include <algorithm>
#include <condition_variable>
#include <csignal>
#include <mutex>

#include "sources/live/running_processes.h"
#include "sources/probes/call_sampler.h"
#include "sources/probes/exec_stop.h"
#include "sources/probes/overhead.h"
#include "sources/probes/planner.h"
#include "sources/probes/probe_roles.h"
#include "sources/probes/prober.h"
#include "support/clock.h"
#include "support/failure.h"
#include "support/kernel_version.h"
#include "support/privilege.h"
#include "support/text.h"
#include "unwind/elf/program_kind.h"

namespace unspool::sources::probes {
namespace {

struct ChosenProber {
  std::unique_ptr<Prober> prober;
  ProbeCosts costs;
  std::string uprobe_advice;  // with breakpoints: a sentence on what uprobes would take
};

// `refusal` is empty if they were not tried.
std::string advise_on_uprobes(const std::string& refusal) {
  constexpr const char* start = "Uprobes have no such limit";
  if (!refusal.empty()) return fmt::format("{}, but {}.", start, refusal);
  if (is_kernel_older_than(5, 15)) return fmt::format("{}, but need Linux 5.15 or later.", start);
  if (has_capability(CAP_SYS_ADMIN)) return fmt::format("{}: leave out --engine perf.", start);
  return fmt::format("{}, but need {}, and no --engine perf.", start, privilege_to_get("CAP_SYS_ADMIN"));
}

ChosenProber calibrate(std::unique_ptr<Prober> prober, std::string uprobe_advice) {
  const ProbeCosts costs(*prober);
  return {std::move(prober), costs, std::move(uprobe_advice)};
}

// The prober that was asked for or the best that works, with a line on standard error if that is breakpoints. Those
// take all the locked memory that they can get, so the sampler comes first.
ChosenProber choose_prober(const TraceOptions& options, CallSampler& sampler) {
  const bool keeps_arguments =
      std::ranges::any_of(options.kept_values, [](const profile::KeptValue& value) { return value.argument != 0; });
  std::string refusal;
  try {
    if (options.engine != "perf") {
      ChosenProber chosen = calibrate(make_uprobes(options.slower_than_ns, keeps_arguments), "");
      sampler.prepare(chosen.prober->call_counts());
      return chosen;
    }
  } catch (const Failure& failure) {
    if (options.engine == "bpf") throw;
    refusal = failure.what();
  }
  sampler.prepare(std::nullopt);
  const std::string advice = advise_on_uprobes(refusal);
  ChosenProber chosen = calibrate(make_breakpoints(advice), advice);
  fmt::print(stderr,
             "unspool: tracing with hardware breakpoints: there are {}, for all the entries and exits of the "
             "functions. {}\n",
             chosen.prober->capacity(0).addresses, advice);
  return chosen;
}

constexpr uint64_t most_pending_bytes = 16 << 20;

// The kernel ignores a setuid bit under ptrace.
bool is_privileged(const std::string& program) {
  Path storage;
  return inspect_program(search_path(program.c_str(), storage)).kind == ProgramKind::privileged;
}

class TraceEngine final : public Engine {
 public:
  TraceEngine(const Scope& scope, const TraceOptions& options)
      : scope_(scope),
        slower_than_ns_(options.slower_than_ns),
        kept_values_(options.kept_values),
        side_band_(start_perf_engine(scope, {})),
        sampler_(scope, options.frequency_hz),
        chosen_(choose_prober(options, sampler_)),
        planner_(options.patterns, options.debug_folders, chosen_.uprobe_advice, !options.kept_values.empty()) {
    prober_.find_call_sites_with([this](pid_t pid, uint64_t return_address, uint32_t function) {
      const ProcessCode code(pid, store_);
      return planner_.probe_for_call(code, return_address, function).value_or(Probe()).address;
    });
    const std::vector<pid_t> processes = is_command() ? scope.pids : list_processes(scope);
    if (!is_command()) {
      // The first comes last: names are checked with it, and may be in any.
      std::for_each(processes.rbegin(), processes.rend(), [&](pid_t pid) { update_probes(pid, true); });
    }
    gate_ = prober_.open_gate(scope, processes);
    sampler_.attach(processes);
    if (gate_ != nullptr) {
      server_ = std::jthread([this](const std::stop_token& stop) { serve_gate(stop); });
    } else if (is_command() && !is_privileged(scope.path)) {
      server_ =
          stop_at_exec(scope.first_pid(), [this] { serve({.pid = scope_.first_pid(), .tid = scope_.first_pid()}); });
    }
  }

  std::vector<std::string> environment() const override { return prober_.environment(); }

  // A command is given a moment to load its libraries, so that a misspelt name is told before it does anything.
  void await_start() override {
    std::unique_lock lock(mutex_);
    if (is_command() && server_.joinable())
      started_.wait_for(lock, std::chrono::seconds(2), [this] { return may_drain_ || failure_; });
    if (failure_) std::rethrow_exception(failure_);
  }

  std::vector<int> descriptors() const override {
    const std::lock_guard lock(mutex_);
    std::vector<int> result = side_band_->descriptors();
    for (const int descriptor : prober_.descriptors()) result.push_back(descriptor);
    for (const int descriptor : sampler_.descriptors()) result.push_back(descriptor);
    result.push_back(backlog_event_.get());
    return result;
  }

  void drain(std::vector<Event>& events) override {
    const std::lock_guard lock(mutex_);
    if (failure_) std::rethrow_exception(failure_);
    follow_side_band();
    prober_.drain(pending_);
    sampler_.drain(pending_);
    eventfd_t ignored = 0;
    eventfd_read(backlog_event_.get(), &ignored);
    for (const Hold& hold : std::exchange(awaiting_drain_, {})) release(hold);
    std::ranges::move(std::exchange(pending_, {}), std::back_inserter(events));
    pending_bytes_ = 0;
    catch_up();
  }

  void copy_at_ticks(pid_t pid, const TickLayout& layout) override {
    prober_.copy_at_ticks(pid, layout);
    sampler_.copy_at_ticks(pid, layout);
  }

  void stop() override {
    server_ = {};
    const std::lock_guard lock(mutex_);
    follow_side_band();
    prober_.remove_all();
    sampler_.stop();
    is_stopped_ = true;
    side_band_->stop();
    is_late_ |= std::ranges::any_of(unseen_programs_, [](pid_t pid) { return target::read_mappings(pid).empty(); });
    for (const Pattern* pattern : planner_.unmatched_patterns())
      notes_.insert(fmt::format("Not traced: {}", diagnose(*pattern, store_, planner_.files()).text));
  }

  void describe(profile::Run& run) const override {
    const std::lock_guard lock(mutex_);
    side_band_->describe(run);
    const size_t capacity = prober_.capacity(scope_.first_pid()).addresses;
    run.engine = capacity == SIZE_MAX ? "bpf" : "perf";
    run.events = {profile::Event::calls(prober_.name())};
    sampler_.describe(run);
    for (const std::set<std::string>& notes : {notes_, planner_.notes(), prober_.notes()})
      run.notes.insert(run.notes.end(), notes.begin(), notes.end());
    for (const std::string& name : kept_values_.empty() ? std::set<std::string>() : planner_.hiding_values()) {
      add_note(run,
               "Some or all calls of {} have no arguments or return value: they enter a compiler's copy of it, or Go's "
               "assembly, which passes them in its own way.",
               name);
    }
    for (const std::string& name : planner_.doubtful_values()) {
      add_note(
          run,
          "The arguments and return value of {} are unverified, and may be those of other parameters: Clang and "
          "Rust drop some of a local function's. Debug data from Clang 15, Rust 1.65 or later tells whether they have.",
          name);
    }
    const auto has_missed = [this](HoldReason reason) { return gate_ != nullptr && gate_->has_missed(reason); };
    if (is_late_ ||
        std::ranges::any_of(std::array{hold_new_process, hold_new_thread, hold_loader, hold_leader_exit, hold_vfork},
                            has_missed))
      run.notes.emplace_back("The first calls in new code or processes may be missing: they were probed late.");
    if (has_unprobed_return_ || has_missed(hold_new_return_site))
      run.notes.emplace_back("Some calls that end in a tail call have no time: their return addresses got no probe.");
    if (!planner_.has_times()) {
      add_note(run,
               "Calls are not timed: the entries of these functions take all {} hardware breakpoints. Name "
               "fewer. {}",
               capacity, chosen_.uprobe_advice);
    }
  }

  bool holds_target() const override { return true; }

  std::optional<profile::Trace> trace() const override {
    const std::lock_guard lock(mutex_);
    profile::Trace trace = {slower_than_ns_, overhead_ns_, planner_.has_times(), {}, kept_values_};
    for (const std::string& name : planner_.function_names()) trace.functions.push_back({name});
    prober_.add_totals_to(trace.functions);
    return trace;
  }

 private:
  bool is_command() const { return scope_.kind == Scope::Kind::command; }

  void serve_gate(const std::stop_token& stop) {
    const std::stop_callback close_gate(stop, [this] { gate_->close(); });
    setpriority(PRIO_PROCESS, 0, PRIO_MIN);  // if allowed
    while (const std::optional<Hold> hold = gate_->next()) serve(*hold);
  }

  // Side-band records come first: they have the forks and execs that have led here.
  void serve(Hold hold) {
    const std::lock_guard lock(mutex_);
    const size_t old_count = pending_.size();
    follow_side_band();
    attempt([&] {
      if (gate_ != nullptr) prober_.take_hold(hold, pending_);
      if (hold.reason == hold_new_return_site) probe_return(hold);
      if (hold.reason != hold_new_process && hold.reason != hold_loader) return;
      const bool has_new_probes = update_probes(hold.pid, hold.reason == hold_new_process);
      is_late_ |= has_new_probes && gate_ != nullptr && !gate_->is_waiting(hold);
    });
    may_drain_ |= has_started_ || gate_ == nullptr;
    started_.notify_all();
    if (gate_ == nullptr) return;
    for (const Event& event : std::span(pending_).subspan(old_count)) {
      if (const auto* sample = std::get_if<Sampled>(&event.what)) pending_bytes_ += sample->stack_bytes();
    }
    if (hold.reason != hold_backlog && pending_bytes_ < most_pending_bytes) return release(hold);
    awaiting_drain_.push_back(hold);
    eventfd_write(backlog_event_.get(), 1);
  }

  void release(const Hold& hold) {
    const uint64_t now = now_ns();
    if (gate_->is_waiting(hold)) {
      prober_.discount(hold.tid, now - hold.since_ns);
      pending_.push_back(
          {now, static_cast<uint32_t>(hold.pid), static_cast<uint32_t>(hold.tid),
           Held{hold.since_ns, hold.reason == hold_breakpoint,
                hold.reason == hold_breakpoint || hold.reason == hold_backlog || hold.reason == hold_new_return_site}});
    }
    gate_->release(hold);
  }

  void probe_return(const Hold& hold) {
    const ProcessCode code(hold.pid, store_);
    std::vector<Probe> probes;
    if (const std::optional<Probe> at_return = planner_.probe_for_return(code, hold.address, hold.function)) {
      probes.push_back(*at_return);
      if (const std::optional<Probe> at_call = planner_.probe_for_call(code, hold.address, hold.function))
        probes.push_back(*at_call);
    }
    has_unprobed_return_ |= !prober_.place_return(hold, probes);
  }

  // Until the target has started, a failure ends the trace. After that it costs only some calls.
  template <class Work>
  void attempt(Work work) {
    try {
      work();
    } catch (const Failure& failure) {
      if (has_started_) {
        notes_.insert(fmt::format("Some calls are missing: {}.", failure.what()));
        return;
      }
      failure_ = std::current_exception();
      if (is_command()) kill(scope_.first_pid(), SIGKILL);
    }
  }

  // Until the loader is done, no IFUNC is resolved, and a library that it is removing may still be there. A program
  // that `is_new` has only the loader probed meanwhile. True if some function has got a new probe.
  bool update_probes(pid_t pid, bool is_new) {
    const ProcessCode code(pid, store_);
    const bool is_loading = code.is_loading();
    if (is_loading) catch_up_at_.try_emplace(pid, now_ns() + gate_delay_ns(pid));
    if (is_loading && !is_new) return false;
    const Capacity capacity = prober_.capacity(pid);
    const std::vector<Probe> probes = is_loading ? planner_.hooks_of(code, capacity) : planner_.plan(code, capacity);
    overhead_ns_ = std::max(overhead_ns_, chosen_.costs.per_call_ns(probes));
    const bool has_functions = std::ranges::any_of(probes, [](const Probe& probe) { return probe.roles & role_entry; });
    const bool has_new_probes = prober_.place(pid, probes) && has_functions;
    if (!is_loading && !code.modules().empty()) unseen_programs_.erase(pid);
    if (pid == scope_.first_pid() && !has_started_ && !is_loading && !code.modules().empty()) check_names(code);
    return has_new_probes;
  }

  // A name that matches nothing yet may be in a library or a program that is still to come.
  void check_names(const ProcessCode& code) {
    for (const Pattern* pattern : code.has_started() ? planner_.unmatched_patterns() : std::vector<const Pattern*>()) {
      const Diagnosis diagnosis = diagnose(*pattern, store_, planner_.files());
      const bool may_come = code.may_load_code() || code.may_run_programs();
      if (!may_come || (diagnosis.is_explained && !is_command())) throw Failure("{}", diagnosis.text);
      if (diagnosis.is_explained || !is_command()) {
        fmt::print(stderr, "unspool: so far {}\nunspool: waiting for code that has it\n", printable(diagnosis.text));
      }
    }
    has_started_ = true;
  }

  // How long the gate is given to hear of a change first.
  uint64_t gate_delay_ns(pid_t pid) const { return prober_.expects_hold(pid) ? 200 * millisecond : 0; }

  void follow_side_band() {
    std::vector<Event> events;
    side_band_->drain(events);
    const auto is_loss = [](const Event& event) { return std::holds_alternative<Lost>(event.what); };
    if (std::erase_if(events, is_loss) > 0)
      notes_.insert("Some switches of threads were lost, so times off the CPU may be wrong.");
    std::multimap<uint64_t, const Event*> changes;
    for (const Event& event : events) {
      if (!is_stopped_ && event.pid != 0 && !std::holds_alternative<Switched>(event.what))
        changes.emplace(event.time_ns, &event);
    }
    for (const auto& [time_ns, event] : changes) follow(*event);
    std::ranges::move(events, std::back_inserter(pending_));
  }

  void follow(const Event& event) {
    const auto pid = static_cast<pid_t>(event.pid);
    const auto* renamed = std::get_if<Renamed>(&event.what);
    if (renamed != nullptr && !renamed->by_exec) return;
    if (renamed != nullptr || std::holds_alternative<Forked>(event.what) || std::holds_alternative<Exited>(event.what))
      attempt([&] { prober_.follow(event); });
    if (std::holds_alternative<Exited>(event.what)) sampler_.forget_thread(event.tid);
    if (renamed != nullptr) {
      unseen_programs_.insert(pid);
      catch_up_at_.erase(pid);
    }
    if (!catch_up_at_.contains(pid)) catch_up_at_[pid] = now_ns() + gate_delay_ns(pid);
  }

  // Finds what the gate has missed: there may be none, and a program may map code by itself.
  void catch_up() {
    std::vector<pid_t> due;
    for (const auto& [pid, time_ns] : catch_up_at_) {
      if (time_ns <= now_ns() && !is_stopped_) due.push_back(pid);
    }
    for (const pid_t pid : due) {
      catch_up_at_.erase(pid);
      if (target::read_mappings(pid).empty()) {
        is_late_ |= unseen_programs_.erase(pid) > 0;
        prober_.remove_process(pid);
        continue;
      }
      attempt([&] { is_late_ |= update_probes(pid, false); });
    }
  }

  const Scope scope_;
  const uint64_t slower_than_ns_;
  const std::vector<profile::KeptValue> kept_values_;
  const Descriptor backlog_event_{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  mutable std::mutex mutex_;  // for all that follows, but the gate
  std::condition_variable started_;
  target::ModuleStore store_;
  std::unique_ptr<Engine> side_band_;
  CallSampler sampler_;
  const ChosenProber chosen_;
  Prober& prober_ = *chosen_.prober;
  Planner planner_;
  Gate* gate_ = nullptr;
  std::vector<Event> pending_;
  uint64_t pending_bytes_ = 0;
  std::vector<Hold> awaiting_drain_;
  std::map<pid_t, uint64_t> catch_up_at_;
  std::set<pid_t> unseen_programs_;  // processes that have had no probes planned since their exec
  std::set<std::string> notes_;
  std::exception_ptr failure_;
  uint64_t overhead_ns_ = 0;
  bool has_started_ = false;
  bool may_drain_ = false;
  bool is_stopped_ = false;
  bool is_late_ = false;
  bool has_unprobed_return_ = false;
  std::jthread server_;  // the last, so that it ends before the rest goes
};

}  // namespace

std::unique_ptr<Engine> start_trace_engine(const Scope& scope, const TraceOptions& options) {
  return std::make_unique<TraceEngine>(scope, options);
}

}  // namespace unspool::sources::probes
