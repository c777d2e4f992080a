#include "sources/probes/exec_stop.h"

#include <sys/ptrace.h>
#include <sys/wait.h>

#include <chrono>
#include <future>

namespace unspool::sources::probes {
namespace {

// The child's end is left for its owner to collect.
void follow_to_exec(pid_t child, const std::stop_token& stop, const std::function<void()>& at_exec) {
  for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
    siginfo_t change = {};
    if (waitid(P_PID, child, &change, WSTOPPED | WNOHANG) != 0) return;
    if (change.si_pid != child) continue;
    const int event = change.si_status >> 8;
    if (event == PTRACE_EVENT_EXEC) {
      at_exec();
      ptrace(PTRACE_DETACH, child, 0, 0);
      return;
    }
    const long signal = change.si_status & 0xff;
    const bool is_stopped_by_job_control = event == PTRACE_EVENT_STOP && signal != SIGTRAP;
    ptrace(is_stopped_by_job_control ? PTRACE_LISTEN : PTRACE_CONT, child, 0, event == 0 ? signal : 0);
  }
}

}  // namespace

std::jthread stop_at_exec(pid_t child, std::function<void()> at_exec) {
  std::promise<void> tried;
  const std::future<void> has_tried = tried.get_future();
  std::jthread thread(
      [child, at_exec = std::move(at_exec), tried = std::move(tried)](const std::stop_token& stop) mutable {
        const bool is_seized = ptrace(PTRACE_SEIZE, child, 0, PTRACE_O_TRACEEXEC) == 0;
        tried.set_value();
        if (is_seized) follow_to_exec(child, stop, at_exec);
      });
  has_tried.wait();
  return thread;
}

}  // namespace unspool::sources::probes
