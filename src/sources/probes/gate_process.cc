#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <future>
#include <map>
#include <set>
#include <thread>

#include "sources/live/stopped_thread.h"
#include "sources/perf/perf_ring.h"
#include "sources/probes/bpf/gate_messages.h"
#include "sources/probes/gate.h"
#include "sources/probes/ptrace_gate.h"
#include "support/clock.h"
#include "support/file.h"
#include "target/procfs.h"

namespace unspool::sources::probes {
namespace {

int occupy_cpu(void* waiting, void* tid, size_t /*size*/) {
  uint32_t value = 0;
  for (const uint64_t end_ns = now_ns() + longest_spin_ns; now_ns() < end_ns;) {
    if (bpf_map_lookup_elem(*static_cast<int*>(waiting), tid, &value) != 0) break;
  }
  return 0;
}

// Pins the calling thread, and raises it above all ordinary threads if that is allowed. True if it is.
bool take_over_cpu(int cpu, int real_time_priority) {
  cpu_set_t own = {};
  CPU_SET(cpu, &own);
  setpriority(PRIO_PROCESS, 0, PRIO_MIN);
  const sched_param priority = {real_time_priority};
  return sched_setaffinity(0, sizeof own, &own) == 0 && sched_setscheduler(0, SCHED_FIFO, &priority) == 0;
}

// Starts a thread that lasts as long as the process. For each thread id in `ring` it keeps that CPU busy, and so the
// thread from running on, until the id has left the `waiting` map. False if it cannot.
bool start_preempter(int cpu, Descriptor ring, int waiting) {
  std::promise<bool> started;
  std::future<bool> has_started = started.get_future();
  std::thread([cpu, ring = std::move(ring), waiting, started = std::move(started)]() mutable {
    ring_buffer* reader = ring_buffer__new(ring.get(), occupy_cpu, &waiting, nullptr);
    take_over_cpu(cpu, 1);
    const bool is_ready = reader != nullptr && sched_getcpu() == cpu;
    started.set_value(is_ready);
    while (is_ready && (ring_buffer__poll(reader, -1) >= 0 || errno == EINTR)) {
    }
    ring_buffer__free(reader);
  }).detach();
  return has_started.get();
}

// For how long a thread is taken to have stood still, if it neither spins nor is sure to be preempted.
constexpr uint64_t prompt_ns = millisecond;

struct ThreadChange {
  pid_t tid = 0;
  int status = 0;
};

std::array<int, 2> changes_pipe;

// A handler, since PTRACE_SEIZE waits for an exec in that process, which waits until we have reaped the held threads.
void collect_changes(int /*signal*/) {
  const int error = errno;
  for (ThreadChange change; (change.tid = waitpid(-1, &change.status, __WALL | WNOHANG)) > 0;)
    std::ignore = write(changes_pipe[1], &change, sizeof change);
  errno = error;
}

// The tracer's streams, probes and locks must go when it does.
void close_all_but(std::array<int, 4> kept) {
  std::ranges::sort(kept);
  int first = 0;
  for (const int descriptor : kept) {
    if (first < descriptor) syscall(SYS_close_range, first, descriptor - 1, 0);
    first = descriptor + 1;
  }
  syscall(SYS_close_range, first, UINT32_MAX, 0);
}

void start_preempters(const GateDescriptors& descriptors) {
  for (const int cpu : online_cpus()) {
    const int ring = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "unspool_preempt", 0, 0, preempter_ring_size, nullptr);
    if (start_preempter(cpu, Descriptor(ring), descriptors.waiting))
      bpf_map_update_elem(descriptors.preempters, &cpu, &ring, BPF_ANY);
  }
}

class GateProcess {
 public:
  GateProcess(GateDescriptors descriptors, GateState& state) : descriptors_(descriptors), state_(state) {}

  void run() {
    const ring_buffer_sample_fn take = [](void* self, void* request, size_t /*size*/) {
      static_cast<GateProcess*>(self)->take_request(*static_cast<const HoldRequest*>(request));
      return 0;
    };
    ring_buffer* requests = ring_buffer__new(descriptors_.requests, take, this, nullptr);
    if (requests == nullptr) return;
    publish_state();
    send_to_tracer({});
    std::array<pollfd, 3> watched = {
        {{descriptors_.requests, POLLIN, 0}, {changes_pipe[0], POLLIN, 0}, {descriptors_.channel, POLLIN, 0}}};
    do {
      check_tracer();
      publish_state();
      poll(watched.data(), watched.size(), held_.empty() && !is_tracer_stopped_ ? 100 : tracer_check_ns / millisecond);
      ring_buffer__consume(requests);
      take_changes();
    } while (take_releases());
    state_.is_open = 0;
    while (!held_.empty()) let_go(held_.begin());
  }

 private:
  struct HeldThread {
    Hold hold;
    std::optional<long> signal;  // once it has stopped: the one that it must still get, or 0
  };

  void publish_state() {
    state_.cpu = sched_getcpu();
    state_.is_open = !is_tracer_stopped_ && !is_tracer_stuck_ ? 1 : 0;
  }

  bool send_to_tracer(const Hold& hold) const {
    return send(descriptors_.channel, &hold, sizeof hold, MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
  }

  // A thread that has gone on may be in a system call by now, and is left alone.
  void take_request(const HoldRequest& request) {
    const auto tid = static_cast<pid_t>(request.tid);
    const bool is_kept_waiting = request.spins != 0 || (request.is_preempted != 0 && preempts_);
    const bool is_in_time = now_ns() - request.time_ns < (is_kept_waiting ? uint64_t{longest_spin_ns} : prompt_ns);
    const long options = request.reason == hold_vfork ? PTRACE_O_TRACEVFORK | PTRACE_O_TRACESYSGOOD : 0;
    const bool is_held = held_.contains(tid) || (is_in_time && ptrace(PTRACE_SEIZE, tid, 0, options) == 0 &&
                                                 ptrace(PTRACE_INTERRUPT, tid, 0, 0) == 0);
    const bool has_gone = !is_held && is_in_time && errno == ESRCH;
    bpf_map_delete_elem(descriptors_.waiting, &tid);
    if (has_gone) return;
    if (is_held && options != 0 && !held_.contains(tid)) {
      vforking_[tid] = 0;
      return;
    }
    pass_on({.pid = static_cast<pid_t>(request.pid),
             .tid = tid,
             .reason = static_cast<HoldReason>(request.reason),
             .function = request.function,
             .address = request.address,
             .since_ns = request.time_ns,
             .ticket = is_held ? ++last_ticket_ : 0});
  }

  void pass_on(const Hold& hold) {
    const bool is_held = hold.ticket != 0;
    if (is_held) held_[hold.tid].hold = hold;
    const bool is_sent = send_to_tracer(hold);
    if (!is_held || !is_sent) state_.was_missed[hold.reason] = 1;
    if (is_held && !is_sent) let_go(held_.find(hold.tid));
  }

  void take_changes() {
    for (ThreadChange change; read(changes_pipe[0], &change, sizeof change) > 0;) {
      const pid_t tid = change.tid;
      const bool is_released = released_.erase(tid) > 0;
      if (!WIFSTOPPED(change.status)) {
        held_.erase(tid);
        vforking_.erase(tid);
      } else if (vforking_.contains(tid)) {
        follow_vfork(tid, change.status);
      } else if (const long signal = settle_stop(tid, change.status); is_released) {
        ptrace(PTRACE_DETACH, tid, 0, signal);
      } else {
        const bool is_child_of_vfork = !held_.contains(tid);
        held_[tid].signal = signal;
        if (is_child_of_vfork) pass_on({.pid = tid, .tid = tid, .since_ns = now_ns(), .ticket = ++last_ticket_});
      }
    }
  }

  // The parent stops for our interrupt, at the start of its system call, and then for the child or the call's failure.
  // The child begins attached.
  void follow_vfork(pid_t tid, int status) {
    const int event = status >> 16;
    const bool is_in_call = WSTOPSIG(status) == (SIGTRAP | 0x80);
    const bool is_interrupt = event == PTRACE_EVENT_STOP && WSTOPSIG(status) == SIGTRAP;
    if (++vforking_[tid] <= 2 && (is_interrupt || is_in_call)) {
      ptrace(PTRACE_SYSCALL, tid, 0, 0);
      return;
    }
    if (event != PTRACE_EVENT_VFORK && !is_in_call) state_.was_missed[hold_vfork] = 1;
    const long signal = event == 0 && !is_in_call ? WSTOPSIG(status) : 0;
    ptrace(PTRACE_DETACH, tid, 0, signal);
    vforking_.erase(tid);
  }

  // False once the tracer has gone.
  bool take_releases() {
    Hold hold;
    ssize_t size = 0;
    while ((size = recv(descriptors_.channel, &hold, sizeof hold, MSG_DONTWAIT)) > 0) {
      released_ns_ = now_ns();
      is_tracer_stuck_ = false;
      const auto thread = held_.find(hold.tid);
      if (thread != held_.end() && thread->second.hold.ticket == hold.ticket) let_go(thread);
    }
    return size < 0 && errno == EAGAIN;
  }

  // One that has not stopped yet is detached when it does.
  void let_go(std::map<pid_t, HeldThread>::iterator thread) {
    if (const std::optional<long> signal = thread->second.signal) {
      ptrace(PTRACE_DETACH, thread->first, 0, *signal);
    } else {
      released_.insert(thread->first);
    }
    held_.erase(thread);
  }

  void check_tracer() {
    const uint64_t now = now_ns();
    if (held_.empty()) released_ns_ = now;
    if ((held_.empty() && !is_tracer_stopped_) || now - checked_ns_ < tracer_check_ns) return;
    checked_ns_ = now;
    is_tracer_stopped_ = target::is_stopped(tracer_);
    is_tracer_stuck_ |= now - released_ns_ > longest_hold_ns;
    if (!is_tracer_stopped_ && !is_tracer_stuck_) return;
    state_.gave_up_ns = now;
    while (!held_.empty()) {
      state_.was_missed[held_.begin()->second.hold.reason] = 1;
      let_go(held_.begin());
    }
  }

  const GateDescriptors descriptors_;
  volatile GateState& state_;
  const pid_t tracer_ = getppid();
  const bool preempts_ = take_over_cpu(sched_getcpu(), 2);
  std::map<pid_t, HeldThread> held_;
  std::set<pid_t> released_;
  std::map<pid_t, int> vforking_;  // with their stops so far
  uint64_t last_ticket_ = 0;
  uint64_t released_ns_ = 0;  // or when no thread was last held
  uint64_t checked_ns_ = 0;
  bool is_tracer_stopped_ = false;
  bool is_tracer_stuck_ = false;
};

}  // namespace

void run_gate_process(GateDescriptors descriptors, GateState& state) {
  setsid();
  prctl(PR_SET_NAME, "unspool-gate");
  close_all_but({descriptors.channel, descriptors.requests, descriptors.waiting, descriptors.preempters});
  struct sigaction on_change = {};
  on_change.sa_handler = collect_changes;
  sigaddset(&on_change.sa_mask, SIGCHLD);
  sigaction(SIGCHLD, &on_change, nullptr);
  try {
    pthread_sigmask(SIG_BLOCK, &on_change.sa_mask, nullptr);
    start_preempters(descriptors);
    pthread_sigmask(SIG_UNBLOCK, &on_change.sa_mask, nullptr);
    if (pipe2(changes_pipe.data(), O_NONBLOCK) == 0) GateProcess(descriptors, state).run();
  } catch (...) {  // the rest of this stack is the tracer's
    _exit(1);
  }
  _exit(0);
}

}  // namespace unspool::sources::probes
