#include "trace/gate.h"

#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <chrono>
#include <csignal>
#include <utility>

#include "process/procfs.h"
#include "trace/prober.h"

namespace unspool::trace {
namespace {

constexpr int wake_signal = SIGURG;
constexpr int own_tracees = __WALL | __WNOTHREAD;

}  // namespace

// A tracee belongs to the thread that seized it, and is released when that ends, without being stopped.
Gate::Gate(const std::vector<pid_t>& processes, bool our_child, Hold hold)
    : hold_(std::move(hold)), child_(our_child ? processes.at(0) : 0) {
  struct sigaction interruption = {};
  interruption.sa_handler = [](int) {};
  sigaction(wake_signal, &interruption, nullptr);
  std::promise<int> seized;
  std::future<int> refusal = seized.get_future();
  std::packaged_task<void()> task([this, &processes, seized = std::move(seized)]() mutable {
    const int error = seize(processes, threads_);
    seized.set_value(error);
    if (error == 0) serve();
  });
  served_ = task.get_future();
  thread_ = std::thread(std::move(task));
  refusal_ = refusal.get();
}

Gate::~Gate() {
  is_closing_ = true;
  while (served_.wait_for(std::chrono::milliseconds(1)) != std::future_status::ready) {
    pthread_kill(thread_.native_handle(), wake_signal);
  }
  thread_.join();
}

// A thread that is started by a seized one is seized too, so the lists are read until they show no new one.
int Gate::seize(const std::vector<pid_t>& processes, std::set<pid_t>& threads) {
  constexpr long options = PTRACE_O_TRACEEXEC | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK;
  for (bool found_new = true; std::exchange(found_new, false);) {
    for (const pid_t pid : processes) {
      for (const pid_t tid : process::list_threads(pid)) {
        if (threads.contains(tid)) continue;
        if (ptrace(PTRACE_SEIZE, tid, 0, options) == 0) {
          found_new = threads.insert(tid).second;
        } else if (threads.empty() && errno != ESRCH) {
          return errno;
        }
      }
    }
  }
  return 0;
}

void Gate::serve() {
  sigset_t wake;
  sigemptyset(&wake);
  sigaddset(&wake, wake_signal);
  pthread_sigmask(SIG_UNBLOCK, &wake, nullptr);
  setpriority(PRIO_PROCESS, 0, PRIO_MIN);  // if allowed
  while (!is_closing_) {
    siginfo_t news = {};
    if (waitid(P_ALL, 0, &news, WEXITED | WNOWAIT | own_tracees) != 0) {
      if (errno == EINTR) continue;
      return;
    }
    if (news.si_pid == child_ && news.si_code != CLD_TRAPPED && news.si_code != CLD_STOPPED) return;
    int status = 0;
    if (waitpid(news.si_pid, &status, WNOHANG | own_tracees) != news.si_pid) continue;
    if (WIFSTOPPED(status)) {
      resume(news.si_pid, status);
    } else {
      threads_.erase(news.si_pid);
    }
  }
}

void Gate::resume(pid_t tid, int status) {
  const int event = status >> 16;
  long signal = event == 0 ? WSTOPSIG(status) : 0;
  siginfo_t origin = {};
  if (threads_.insert(tid).second) hold_(tid, Reason::new_task, origin);
  if (event == PTRACE_EVENT_EXEC) hold_(tid, Reason::new_program, origin);
  if (signal == gate_signal && ptrace(PTRACE_GETSIGINFO, tid, 0, &origin) == 0 && hold_(tid, Reason::signal, origin))
    signal = 0;
  const bool is_stopped_by_job_control = event == PTRACE_EVENT_STOP && WSTOPSIG(status) != SIGTRAP;
  ptrace(is_stopped_by_job_control ? PTRACE_LISTEN : PTRACE_CONT, tid, 0, signal);
}

}  // namespace unspool::trace
