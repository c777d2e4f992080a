#include "sources/live/stopped_thread.h"

#include <elf.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <future>

#include "sources/system_calls.h"
#include "support/clock.h"
#include "support/failure.h"
#include "support/privilege.h"
#include "target/kernel_registers.h"
#include "target/live_memory.h"
#include "target/proc_status.h"
#include "target/procfs.h"

namespace unspool::sources {
namespace {

void copy_stack(pid_t tid, uint64_t size, Sampled& sample) {
  sample.stack_storage = std::make_unique_for_overwrite<uint8_t[]>(size);
  const uint64_t sp = sample.user.registers[HostArch::sp];
  for (const uint64_t start : {sp - HostArch::red_zone, sp}) {  // the first may be in a guard page
    const uint64_t count = target::read_memory(tid, start, {sample.stack_storage.get(), size});
    sample.user.stack = {sample.stack_storage.get(), count, start};
    if (count > 0) return;
  }
}

// Some calls, such as epoll_wait, fail with EINTR after a stop. With this code instead, the kernel makes the call
// again, unless a signal's handler runs first. Other architectures have overwritten the call's first argument by now.
void restart_interrupted_call([[maybe_unused]] pid_t tid) {
#ifdef __x86_64__
  constexpr int64_t restart_unless_handled = -514;  // ERESTARTNOHAND
  user_regs_struct registers = {};
  if (ptrace(PTRACE_GETREGS, tid, 0, &registers) != 0) return;
  const auto call = static_cast<int64_t>(registers.orig_rax);
  if (call < 0 || call == SYS_close || static_cast<int64_t>(registers.rax) != -EINTR) return;
  registers.rax = restart_unless_handled;
  ptrace(PTRACE_SETREGS, tid, 0, &registers);
#endif
}

std::string explain_ptrace_refusal(pid_t tid) {
  if (const uint64_t tracer = target::ProcStatus(tid).number("TracerPid"))
    return fmt::format("detach its debugger, {}, first", tracer);
  if (has_capability(CAP_SYS_PTRACE))
    return "kernel.yama.ptrace_scope is 3, or a filter or security module forbids ptrace";
  return fmt::format("for another user's process, or with kernel.yama.ptrace_scope above 0, that takes {}",
                     privilege_to_get("CAP_SYS_PTRACE"));
}

class StoppedThread {
 public:
  explicit StoppedThread(pid_t tid);
  StoppedThread(const StoppedThread&) = delete;
  StoppedThread& operator=(const StoppedThread&) = delete;
  ~StoppedThread();

  // Nothing if the thread has not stopped.
  std::optional<Sampled> sample(uint64_t stack_size) const;

 private:
  pid_t tid_;
  bool stopped_ = false;
  int pending_signal_ = 0;  // that it stopped for instead, and must still get
};

StoppedThread::StoppedThread(pid_t tid) : tid_(tid) {
  if (ptrace(PTRACE_SEIZE, tid, 0, 0) != 0) {
    const int error = errno;
    if (error == ESRCH || target::has_ended(tid)) return;
    throw Failure("cannot stop thread {} ({}); {}", tid, error_text(error), explain_ptrace_refusal(tid));
  }
  ptrace(PTRACE_INTERRUPT, tid, 0, 0);
  int status = 0;
  pid_t changed = 0;
  for (const uint64_t end = now_ns() + second; changed == 0 && now_ns() < end; sched_yield()) {
    changed = waitpid(tid, &status, __WALL | WNOHANG);
  }
  stopped_ = changed == tid && WIFSTOPPED(status);
  if (stopped_) pending_signal_ = settle_stop(tid, status);
}

StoppedThread::~StoppedThread() {
  if (stopped_) ptrace(PTRACE_DETACH, tid_, 0, pending_signal_);
}

std::optional<Sampled> StoppedThread::sample(uint64_t stack_size) const {
  std::array<uint64_t, 64> words = {};
  iovec registers = {words.data(), sizeof words};
  if (!stopped_ || ptrace(PTRACE_GETREGSET, tid_, NT_PRSTATUS, &registers) != 0) return std::nullopt;
  if (registers.iov_len < HostArch::kernel_register_count * sizeof(uint64_t)) {
    // On x86-64 the older request gives the kernel's own registers.
    constexpr auto get_registers = static_cast<__ptrace_request>(12);
    if (HostArch::elf_machine != EM_X86_64 || ptrace(get_registers, tid_, 0, words.data()) != 0)
      throw Failure("thread {} is 32-bit, which is unsupported", tid_);
  }
  Sampled sample;
  sample.user = target::snapshot_of_kernel_registers(words.data());
  sample.user.vector_length = target::traced_vector_length(tid_);
  copy_stack(tid_, stack_size, sample);
  return sample;
}

}  // namespace

std::optional<Sampled> sample_blocked_thread(pid_t pid, pid_t tid, uint64_t stack_size) {
  const uint64_t switches = target::read_switch_count(tid);
  std::optional<Sampled> sample = copy_blocked_thread(pid, tid, stack_size);
  return sample && is_still_blocked(pid, tid, switches) ? std::move(sample) : std::nullopt;
}

std::optional<uint64_t> read_switch_count_if_blocked(pid_t pid, pid_t tid) {
  const target::ProcStatus status(pid, tid);
  if (!status.is_in_state("SDTt") || !status.has("VmSize")) return std::nullopt;
  return status.number("voluntary_ctxt_switches");
}

bool is_still_blocked(pid_t pid, pid_t tid, uint64_t switches) {
  return target::read_blocked_at(pid, tid) && target::read_switch_count(tid) == switches;
}

std::optional<Sampled> copy_blocked_thread(pid_t pid, pid_t tid, uint64_t stack_size) {
  const std::optional<target::BlockedAt> place = target::read_blocked_at(pid, tid);
  if (!place) return std::nullopt;
  Sampled sample = {.system_call = name_of_system_call(place->call),
                    .futex = place->call == SYS_futex ? place->first_argument : 0};
  sample.user.machine = HostArch::elf_machine;
  sample.user.pc = sample.user.registers[HostArch::pc] = place->pc;
  sample.user.registers[HostArch::sp] = place->sp;
  sample.user.known = uint64_t{1} << HostArch::pc | uint64_t{1} << HostArch::sp;
  copy_stack(tid, stack_size, sample);
  return sample;
}

bool waits_in_restartable_call(pid_t pid, pid_t tid) {
  constexpr auto calls = std::to_array<int64_t>({
#ifdef __x86_64__
      SYS_pause, SYS_poll, SYS_select,
#endif
      SYS_clock_nanosleep, SYS_futex, SYS_nanosleep, SYS_ppoll, SYS_pselect6, SYS_rt_sigsuspend, SYS_wait4,
      SYS_waitid});
  const std::optional<target::BlockedAt> place = target::read_blocked_at(pid, tid);
  return place && (place->call < 0 || std::ranges::count(calls, place->call) > 0);
}

int settle_stop(pid_t tid, int status) {
  const bool is_for_signal = status >> 16 != PTRACE_EVENT_STOP;
  const bool is_stopped_by_job_control = !is_for_signal && WSTOPSIG(status) != SIGTRAP;
  if (!is_stopped_by_job_control) restart_interrupted_call(tid);
  return is_for_signal ? WSTOPSIG(status) : 0;
}

// PTRACE_DETACH fails for a thread that has not stopped. The exit of the tracing thread detaches that too, and cancels
// its pending stop.
void sample_stopped_thread(pid_t tid, uint64_t stack_size, const std::function<void(Sampled&)>& use) {
  std::async(std::launch::async, [&] {
    const StoppedThread thread(tid);
    if (std::optional<Sampled> sample = thread.sample(stack_size)) use(*sample);
  }).get();
}

}  // namespace unspool::sources
