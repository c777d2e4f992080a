#include <sys/ptrace.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <deque>
#include <unordered_map>
#include <unordered_set>

#include "audit/verify/live_registers.h"
#include "audit/verify/stepped_memory.h"
#include "audit/verify/stepper.h"
#include "support/failure.h"
#include "target/child.h"

namespace unspool::verify {
namespace {

constexpr int hardware_trap = 4;  // TRAP_HWBKPT, which older headers lack

// A traced process stops for every signal, even one that it ignores. The report of its exec, or of its end, is left.
void pass_signals_until_exec(pid_t id) {
  siginfo_t info = {};
  while (waitid(P_PID, id, &info, WEXITED | WNOWAIT) == 0 && info.si_code == CLD_TRAPPED) {
    const int event = info.si_status >> 8;
    const long signal = info.si_status & 0xff;
    if (event == PTRACE_EVENT_EXEC) return;
    const bool is_job_control = event == PTRACE_EVENT_STOP && signal != SIGTRAP;
    ptrace(is_job_control ? PTRACE_LISTEN : PTRACE_CONT, id, nullptr, event == 0 ? signal : 0);
  }
}

class PtraceStepper final : public Stepper {
 public:
  explicit PtraceStepper(const std::vector<std::string>& command) : child_(command) {
    // With EXITKILL, nothing stays stopped even if we are killed.
    constexpr long options = PTRACE_O_EXITKILL | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                             PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD;
    if (ptrace(PTRACE_SEIZE, child_.pid(), nullptr, options) != 0) {
      throw Failure("cannot step {}: ptrace: {}; allow ptrace of children here, and run unspool under no debugger",
                    command[0], error_text());
    }
    child_.allow_exec();
    pass_signals_until_exec(child_.pid());
    child_.await_exec();
    threads_[child_.pid()] = {.process = child_.pid(), .has_started = true};
    catch_requests_to_quit();
  }

  ~PtraceStepper() override {
    for (const Report& report : reports_) {
      if (!WIFSTOPPED(report.status)) threads_.erase(report.thread);  // its id is free for others
    }
    for (const auto& [id, thread] : threads_) kill(id, SIGKILL);
    for (const auto& [id, status] : unclaimed_) kill(id, SIGKILL);
    int status = 0;
    for (pid_t id = 0; (id = waitpid(-1, &status, __WALL)) > 0 || errno == EINTR;) {
      if (id > 0 && WIFSTOPPED(status)) kill(id, SIGKILL);  // created meanwhile
    }
  }

  std::optional<Stop> wait() override {
    if (interpreted_) return std::exchange(interpreted_, std::nullopt);
    while (quit_requested == 0 && !threads_.empty()) {
      if (reports_.empty()) collect_reports();
      if (reports_.empty()) continue;
      const Report report = reports_.front();
      reports_.pop_front();
      if (std::optional<Stop> stop = stop_for(report)) return stop;
    }
    return std::nullopt;
  }

  void step(pid_t id) override {
    Thread& thread = threads_.at(id);
    const uint64_t pc = registers_.snapshot().pc;
    if (interpret(thread, pc)) {
      interpreted_ = Stop{.thread = id, .registers = registers_.snapshot()};
      return;
    }
    registers_.write_back(id);
    // A signal's handler must not run unseen.
    const std::set<uint64_t> exits = exits_of_atomic_sequence<HostArch>(memory_, pc);
    if (!exits.empty() && thread.signal == 0) return resume(id, PTRACE_CONT, std::vector(exits.begin(), exits.end()));
    thread.stepped_pc = pc;
    resume(id, PTRACE_SINGLESTEP, {});
  }

  void run_to(pid_t thread, std::span<const uint64_t> addresses) override { resume(thread, PTRACE_SYSCALL, addresses); }

  bool is_stopped(pid_t thread) override {
    unsigned long message = 0;
    return ptrace(PTRACE_GETEVENTMSG, thread, nullptr, &message) == 0;
  }

  target::Memory& memory() override { return memory_; }

  std::vector<target::MappingInfo> mappings(pid_t thread) override { return target::read_mappings(thread); }
  std::optional<int> exit_status() const override { return exit_status_; }

 private:
  using Request = decltype(PTRACE_CONT);

  struct Report {
    pid_t thread;
    int status;
  };

  struct Thread {
    pid_t process = 0;
    pid_t parent = 0;
    bool has_started = false;
    Request request = PTRACE_CONT;  // how it was last resumed
    long signal = 0;                // to deliver when it next is
    std::vector<uint64_t> breakpoints;
    bool may_interpret = false;
    uint64_t stepped_pc = 0;
    std::unordered_set<uint64_t> executed_pages;  // since its last system call
  };

  // Takes all that are ready, because the kernel would offer the same busy thread first every time.
  void collect_reports() {
    int status = 0;
    for (int flags = __WALL;; flags |= WNOHANG) {
      const pid_t id = waitpid(-1, &status, flags);
      if (id < 0 && errno == ECHILD && reports_.empty()) threads_.clear();
      if (id <= 0) return;
      reports_.push_back({id, status});
      if (threads_.size() == 1) return;
    }
  }

  std::optional<Stop> stop_for(const Report& report) {
    const pid_t id = report.thread;
    if (!WIFSTOPPED(report.status)) return end_of(report);
    const auto found = threads_.find(id);
    if (found == threads_.end()) {
      unclaimed_[id] = report.status;
      return std::nullopt;
    }
    Thread& thread = found->second;
    const int signal = WSTOPSIG(report.status);
    if (!std::exchange(thread.has_started, true)) {
      return stop_of(id, thread.process == id ? Stop::Kind::new_process : Stop::Kind::new_thread);
    }
    switch (report.status >> 16) {
      case 0: return signal == (SIGTRAP | 0x80) ? stop_of(id, Stop::Kind::paused) : signalled(id, thread, signal);
      case PTRACE_EVENT_EXEC:
        thread.breakpoints.clear();
        if (const pid_t former = event_message(id); former != id) reports_.push_front({former, 0});
        return stop_of(id, Stop::Kind::new_program);
      case PTRACE_EVENT_STOP:
        // A stop for job control lasts until SIGCONT, as it would without us.
        ptrace(signal == SIGTRAP ? thread.request : PTRACE_LISTEN, id, nullptr, nullptr);
        return std::nullopt;
      default: claim(event_message(id), id); return std::nullopt;
    }
  }

  std::optional<Stop> end_of(const Report& report) {
    if (report.thread == child_.pid() && !exit_status_) {
      exit_status_ = WIFSIGNALED(report.status) ? 128 + WTERMSIG(report.status) : WEXITSTATUS(report.status);
    }
    unclaimed_.erase(report.thread);
    if (threads_.erase(report.thread) == 0) return std::nullopt;
    return Stop{.kind = Stop::Kind::ended, .thread = report.thread};
  }

  // The first stop of the child is reported before any more of the parent, while their stacks still agree.
  void claim(pid_t id, pid_t parent) {
    int status = 0;
    const auto queued = std::ranges::find(reports_, id, &Report::thread);
    if (const auto early = unclaimed_.extract(id)) {
      status = early.mapped();
    } else if (queued != reports_.end()) {
      status = queued->status;
      reports_.erase(queued);
    } else {
      while (id > 0 && waitpid(id, &status, __WALL) < 0 && errno == EINTR) {
      }
    }
    if (WIFSTOPPED(status)) {
      threads_[id] = {.process = target::process_of(id), .parent = parent};
      reports_.push_front({id, status});
    }
    ptrace(threads_.at(parent).request, parent, nullptr, nullptr);
  }

  std::optional<Stop> signalled(pid_t id, Thread& thread, int signal) {
    siginfo_t cause = {};
    if (signal == SIGTRAP) ptrace(PTRACE_GETSIGINFO, id, nullptr, &cause);
    const bool is_stepped = thread.request == PTRACE_SINGLESTEP;
    // The kernel reports a handler's start with the signal's number as the code.
    if (is_stepped && cause.si_code == SIGTRAP) return stop_of(id, Stop::Kind::in_handler);
    const bool is_ours = signal == SIGTRAP && (is_stepped ? cause.si_code == TRAP_TRACE || is_system_call_step(cause)
                                                          : cause.si_code == hardware_trap);
    if (!is_ours) thread.signal = signal;
    if (is_stepped && cause.si_code == TRAP_TRACE)
      thread.executed_pages.insert(thread.stepped_pc / SteppedMemory::page_size);
    return stop_of(id, Stop::Kind::paused);
  }

  std::optional<Stop> stop_of(pid_t id, Stop::Kind kind) {
    if (!registers_.read(id)) return std::nullopt;  // its end is reported next
    Thread& thread = threads_.at(id);
    memory_.select_thread(id, std::ranges::any_of(threads_, [&](const auto& other) {
                            return other.first != id && other.second.process == thread.process;
                          }));
    interpreted_count_ = 0;
    if (!registers_.may_interpret_here() || kind != Stop::Kind::paused) {
      thread.executed_pages.clear();
      thread.may_interpret = may_interpret_calls(id);
    }
    Stop stop = {.kind = kind, .thread = id, .parent = thread.parent, .registers = registers_.snapshot()};
    if (kind == Stop::Kind::in_handler) stop.interrupted = registers_.interrupted_frame(id);
    return stop;
  }

  // Only the processor can say whether a page may be executed, so it runs the first instruction of each.
  bool interpret(const Thread& thread, uint64_t pc) {
    constexpr unsigned longest_run = 256;  // after which signals and other threads get their turn
    if (!thread.may_interpret || thread.signal != 0 || !registers_.may_interpret_here() ||
        ++interpreted_count_ > longest_run || !thread.executed_pages.contains(pc / SteppedMemory::page_size)) {
      return false;
    }
    std::array<uint8_t, 16> bytes;
    const std::span in_page =
        std::span(bytes).first(std::min(bytes.size(), SteppedMemory::page_size - pc % SteppedMemory::page_size));
    return registers_.interpret(memory_.read(pc, in_page), memory_);
  }

  void resume(pid_t id, Request request, std::span<const uint64_t> breakpoints) {
    Thread& thread = threads_.at(id);
    if (!std::ranges::equal(breakpoints, thread.breakpoints)) {
      set_breakpoints(id, breakpoints);
      thread.breakpoints.assign(breakpoints.begin(), breakpoints.end());
    }
    thread.request = request;
    if (ptrace(request, id, nullptr, std::exchange(thread.signal, 0)) != 0 && errno != ESRCH) {
      throw Failure("cannot step thread {}: {}", id, error_text());
    }
  }

  static pid_t event_message(pid_t id) {
    unsigned long message = 0;
    ptrace(PTRACE_GETEVENTMSG, id, nullptr, &message);
    return static_cast<pid_t>(message);
  }

  target::Child child_;
  std::unordered_map<pid_t, Thread> threads_;
  std::unordered_map<pid_t, int> unclaimed_;  // first stops that came before the parent's fork or clone event
  std::deque<Report> reports_;
  std::optional<int> exit_status_;

  // Of the thread that stopped last.
  LiveRegisters registers_;
  SteppedMemory memory_;
  std::optional<Stop> interpreted_;  // its next stop, if that needs no waiting
  unsigned interpreted_count_ = 0;
};

}  // namespace

std::unique_ptr<Stepper> start_under_ptrace(const std::vector<std::string>& command) {
  return std::make_unique<PtraceStepper>(command);
}

}  // namespace unspool::verify
