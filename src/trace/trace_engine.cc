#include "trace/trace_engine.h"

#include <fmt/format.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>

#include "capture/perf/perf_engine.h"
#include "capture/probe_roles.h"
#include "capture/running_processes.h"
#include "support/clock.h"
#include "support/failure.h"
#include "support/text.h"
#include "trace/breakpoints.h"
#include "trace/gate.h"
#include "trace/overhead.h"
#include "trace/planner.h"
#include "trace/unknown_name.h"
#include "trace/uprobes.h"

namespace unspool::trace {
namespace {

using capture::Event;
using capture::Scope;

class TraceEngine final : public capture::Engine {
 public:
  TraceEngine(const Scope& scope, const TraceOptions& options)
      : scope_(scope),
        slower_than_ns_(options.slower_than_ns),
        planner_(options.patterns, options.debug_folders),
        side_band_(capture::start_perf_engine(scope, {})) {
    start_prober(options.engine);
    const std::vector<pid_t> processes = is_command() ? std::vector{scope.pid} : capture::list_processes(scope);
    // A thread that is held meanwhile waits for the lock.
    const std::lock_guard lock(mutex_);
    gate_.emplace(processes, is_command(), [this](pid_t tid, Gate::Reason reason, const siginfo_t& origin) {
      return hold(tid, reason, origin);
    });
    has_gate_ = gate_->refusal() == 0;
    if (has_gate_) prober_->use_gate();
    if (is_command()) return;
    for (const pid_t pid : processes) update_probes(pid, true);
  }

  // A command is given a moment to load its libraries, so that a misspelt name is told before it does anything.
  void await_start() override {
    std::unique_lock lock(mutex_);
    if (is_command() && has_gate_)
      started_.wait_for(lock, std::chrono::seconds(2), [this] { return has_started_ || failure_; });
    if (failure_) std::rethrow_exception(failure_);
  }

  std::vector<int> descriptors() const override {
    std::vector<int> result = side_band_->descriptors();
    for (const int descriptor : prober_->descriptors()) result.push_back(descriptor);
    return result;
  }

  void drain(std::vector<Event>& events) override {
    const std::lock_guard lock(mutex_);
    if (failure_) std::rethrow_exception(failure_);
    std::vector<Event> news;
    side_band_->drain(news);
    for (Event& event : news) {
      if (follow(event)) events.push_back(std::move(event));
    }
    std::ranges::move(std::exchange(pending_, {}), std::back_inserter(events));
    prober_->drain(events);
    catch_up();
  }

  void stop() override {
    {
      const std::lock_guard lock(mutex_);
      prober_->remove_all();
      is_stopped_ = true;
    }
    side_band_->stop();
    gate_.reset();
    const std::lock_guard lock(mutex_);
    for (const Pattern* pattern : planner_.unmatched_patterns())
      notes_.insert(fmt::format("Not traced: {}", diagnose(*pattern, store_.modules(), planner_.files()).text));
  }

  void describe(profile::Run& run) const override {
    const std::lock_guard lock(mutex_);
    side_band_->describe(run);
    run.engine = prober_->capacity() == SIZE_MAX ? "bpf" : "perf";
    run.event = prober_->name();
    run.notes.insert(run.notes.end(), notes_.begin(), notes_.end());
    run.notes.insert(run.notes.end(), planner_.notes().begin(), planner_.notes().end());
    if (planner_.least_detail() == Detail::entries) {
      run.notes.push_back(
          fmt::format("Calls are not timed: with their exits, these functions need more than the {} hardware "
                      "breakpoints that there are. Name fewer, or run as root.",
                      prober_->capacity()));
    }
  }

  std::optional<profile::Trace> trace() const override {
    const std::lock_guard lock(mutex_);
    profile::Trace trace = {slower_than_ns_, overhead_ns_, planner_.least_detail() != Detail::entries};
    for (const std::string& name : planner_.function_names()) trace.functions.push_back({name});
    prober_->add_totals_to(trace.functions);
    return trace;
  }

 private:
  bool is_command() const { return scope_.kind == Scope::Kind::command; }

  void start_prober(const std::string& engine) {
    try {
      if (engine != "perf") costs_.emplace(*(prober_ = make_uprobes(slower_than_ns_)));
    } catch (const Failure&) {
      if (engine == "bpf") throw;
    }
    if (costs_) return;
    costs_.emplace(*(prober_ = make_breakpoints()));
    fmt::print(stderr,
               "unspool: tracing with hardware breakpoints: there are {}, for all the entries and exits of the "
               "functions; root would lift that limit\n",
               prober_->capacity());
  }

  // On the gate's thread. False for a signal that is the program's own.
  bool hold(pid_t tid, Gate::Reason reason, const siginfo_t& origin) {
    const std::lock_guard lock(mutex_);
    const Prober::Signal signal =
        reason == Gate::Reason::signal ? prober_->claim_signal(tid, origin) : Prober::Signal::not_ours;
    if (reason == Gate::Reason::signal && signal == Prober::Signal::not_ours) return false;
    if (signal == Prober::Signal::from_entry) {
      prober_->drain(pending_);
      pending_.push_back({now_ns(), 0, static_cast<uint32_t>(tid), capture::Held()});
      return true;
    }
    const pid_t pid = process::process_of(tid);
    if (pid == 0 || is_stopped_) return true;
    attempt([&] {
      if (reason == Gate::Reason::new_task && pid != tid) return prober_->add_thread(pid, tid);
      if (reason == Gate::Reason::new_task) prober_->remove_process(pid);  // its id may have been another's
      update_probes(pid, reason != Gate::Reason::signal);
    });
    started_.notify_all();
    return true;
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
      if (is_command()) kill(scope_.pid, SIGKILL);
    }
  }

  // Until the loader is done, no IFUNC is resolved, and a library that it is removing may still be there. A program
  // that `is_new` has only the loader probed meanwhile. True if some function has got a new probe.
  bool update_probes(pid_t pid, bool is_new) {
    const ProcessCode code(pid, store_);
    const bool is_loading = code.is_loading();
    if (is_loading) catch_up_at_.try_emplace(pid, now_ns() + patience());
    if (is_loading && !is_new) return false;
    std::vector<Probe> probes = is_loading ? std::vector<Probe>() : planner_.plan(code, prober_->capacity());
    overhead_ns_ = std::max(overhead_ns_, costs_->per_call_ns(probes));
    const bool has_functions = !probes.empty();
    if (has_gate_ && code.loader() != nullptr && count_addresses(probes) < prober_->capacity()) {
      probes.push_back({code.loader(), code.loader_hook() + code.loader()->bias, 0, role_loader});
    }
    const bool has_new_probes = prober_->place(pid, probes) && has_functions;
    if (pid == scope_.pid && !has_started_ && !is_loading && !code.modules().empty()) check_names(code);
    return has_new_probes;
  }

  // A name that matches nothing yet may be in a library or a program that is still to come.
  void check_names(const ProcessCode& code) {
    for (const Pattern* pattern : code.has_started() ? planner_.unmatched_patterns() : std::vector<const Pattern*>()) {
      const Diagnosis diagnosis = diagnose(*pattern, store_.modules(), planner_.files());
      const bool may_come = code.may_load_code() || code.may_run_programs();
      if (!may_come || (diagnosis.is_explained && !is_command())) throw Failure("{}", diagnosis.text);
      if (diagnosis.is_explained || !is_command()) {
        fmt::print(stderr, "unspool: so far {}\nunspool: waiting for code that has it\n", printable(diagnosis.text));
      }
    }
    has_started_ = true;
  }

  // How long the gate is given to hear of a change first.
  uint64_t patience() const { return has_gate_ ? 200 * millisecond : 0; }

  // False for an event that is not for the collector.
  bool follow(const Event& event) {
    const auto pid = static_cast<pid_t>(event.pid);
    const auto tid = static_cast<pid_t>(event.tid);
    if (std::holds_alternative<capture::Lost>(event.what)) {
      notes_.insert("Some switches of threads were lost, so times off the CPU may be wrong.");
      return false;
    }
    if (is_stopped_) return true;
    if (std::holds_alternative<capture::Exited>(event.what)) prober_->remove_thread(pid, tid);
    if (std::holds_alternative<capture::Forked>(event.what) && pid != tid) {
      if (!has_gate_) attempt([&] { prober_->add_thread(pid, tid); });
    } else if (!std::holds_alternative<capture::Switched>(event.what)) {
      catch_up_at_.try_emplace(pid, now_ns() + patience());
    }
    return true;
  }

  // Finds what the gate has missed: there may be none, and a thread may block its signal or map code by itself.
  void catch_up() {
    std::vector<pid_t> due;
    for (const auto& [pid, time_ns] : catch_up_at_) {
      if (time_ns <= now_ns() && !is_stopped_) due.push_back(pid);
    }
    for (const pid_t pid : due) {
      catch_up_at_.erase(pid);
      if (process::read_mappings(pid).empty()) {
        prober_->remove_process(pid);
        continue;
      }
      attempt([&] {
        if (!update_probes(pid, false)) return;
        notes_.insert(
            fmt::format("The first calls in new code or processes may be missing: {}.",
                        has_gate_ ? "they were probed late" : "ptrace was refused, so they were probed late"));
      });
    }
  }

  const Scope scope_;
  const uint64_t slower_than_ns_;
  mutable std::mutex mutex_;  // for all that follows, but the gate
  std::condition_variable started_;
  process::ModuleStore store_;
  Planner planner_;
  std::unique_ptr<capture::Engine> side_band_;
  std::unique_ptr<Prober> prober_;
  std::optional<ProbeCosts> costs_;
  std::vector<Event> pending_;
  std::map<pid_t, uint64_t> catch_up_at_;
  std::set<std::string> notes_;
  std::exception_ptr failure_;
  uint64_t overhead_ns_ = 0;
  bool has_gate_ = false;
  bool has_started_ = false;
  bool is_stopped_ = false;
  std::optional<Gate> gate_;  // the last, so that its thread ends before the rest goes
};

}  // namespace

std::unique_ptr<capture::Engine> start_trace_engine(const Scope& scope, const TraceOptions& options) {
  return std::make_unique<TraceEngine>(scope, options);
}

}  // namespace unspool::trace
