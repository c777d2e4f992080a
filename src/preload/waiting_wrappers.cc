// All of these functions take up to six integers or pointers, so one type serves for passing any of them on.

#include "preload/waiting_wrappers.h"

#include <sys/syscall.h>

#include <atomic>

#include "library/wrapped.h"
#include "preload/cpu_timer.h"
#include "preload/seccomp.h"

// clang-format off
#define UNSPOOL_WAITING_FUNCTIONS(X) \
  X(sleep) X(usleep) X(nanosleep) X(clock_nanosleep) X(thrd_sleep) \
  X(pause) X(sigsuspend) X(sigpause) X(__xpg_sigpause) X(sigwait) X(sigwaitinfo) X(sigtimedwait) \
  X(poll) X(__poll_chk) X(ppoll) X(__ppoll_chk) X(select) X(pselect) X(epoll_wait) X(epoll_pwait) X(epoll_pwait2) \
  X(read) X(__read_chk) X(readv) X(pread) X(pread64) X(__pread_chk) X(__pread64_chk) X(preadv2) X(preadv64v2) \
  X(write) X(writev) X(pwritev2) X(pwritev64v2) X(eventfd_read) X(getrandom) X(ioctl) X(tcdrain) X(tcsetattr) \
  X(sendfile) X(sendfile64) X(splice) X(vmsplice) X(tee) X(copy_file_range) \
  X(fallocate) X(fallocate64) X(posix_fallocate) X(posix_fallocate64) \
  X(accept) X(accept4) X(connect) X(getaddrinfo) X(getnameinfo) X(send) X(sendto) X(sendmsg) X(sendmmsg) \
  X(recv) X(__recv_chk) X(recvfrom) X(__recvfrom_chk) X(recvmsg) X(recvmmsg) \
  X(msgsnd) X(msgrcv) X(semop) X(semtimedop) X(mq_send) X(mq_receive) X(mq_timedsend) X(mq_timedreceive) \
  X(aio_suspend) X(sem_wait) X(sem_timedwait) X(sem_clockwait) \
  X(pthread_cond_wait) X(pthread_cond_timedwait) X(pthread_cond_clockwait) X(cnd_wait) X(cnd_timedwait) \
  X(pthread_mutex_timedlock) X(pthread_mutex_clocklock) X(mtx_timedlock) X(pthread_barrier_wait) \
  X(pthread_rwlock_timedrdlock) X(pthread_rwlock_timedwrlock) \
  X(pthread_rwlock_clockrdlock) X(pthread_rwlock_clockwrlock) \
  X(pthread_join) X(pthread_timedjoin_np) X(pthread_clockjoin_np) X(thrd_join) \
  X(wait) X(waitpid) X(wait3) X(wait4) X(waitid)
// clang-format on

namespace unspool::preload {
namespace {

using library::Wrapped;

using Function = long(long, long, long, long, long, long);

#define UNSPOOL_DECLARE_NEXT(name) constinit Wrapped<Function> next_##name(#name);
UNSPOOL_WAITING_FUNCTIONS(UNSPOOL_DECLARE_NEXT)
constinit Wrapped<long(long, long, long, long, long, long, long)> next_syscall("syscall");

[[gnu::tls_model("initial-exec")]] constinit thread_local std::atomic<uint64_t> finished_function = 0;

// A first call may come in a signal handler, or on a stack that is too small for the loader.
[[gnu::constructor]] void find_waiting_functions() {
#define UNSPOOL_FIND_NEXT(name) next_##name.find();
  UNSPOOL_WAITING_FUNCTIONS(UNSPOOL_FIND_NEXT)
  next_syscall.find();
}

[[gnu::noinline]] long call_paused(auto& next, auto... arguments) {
  auto* const function = next.find();
  pause_cpu_timer(__builtin_frame_address(0));
  const long result = function(arguments...);
  finished_function.store(reinterpret_cast<uint64_t>(function), std::memory_order_relaxed);
  resume_cpu_timer(__builtin_frame_address(0));
  finished_function.store(0, std::memory_order_relaxed);
  return result;
}

// These return twice, or on another stack, so they must be reached by a jump. A futex that is woken never waits.
bool needs_no_pause(long number, long second_argument) {
  constexpr long futex_wake = 1;
  constexpr long futex_command = 0x7f;
#ifdef SYS_vfork
  if (number == SYS_vfork) return true;
#endif
  return number == SYS_clone || number == SYS_clone3 || number == SYS_rt_sigreturn || number == SYS_gettid ||
         (number == SYS_futex && (second_argument & futex_command) == futex_wake);
}

}  // namespace

uint64_t just_finished_function() { return finished_function.load(std::memory_order_relaxed); }

// Each has its symbol from a label, so that it does not clash with libc's declaration.
#pragma GCC visibility push(default)
#define UNSPOOL_DEFINE_WRAPPER(name)                                           \
  long wrap_##name(long a, long b, long c, long d, long e, long f) asm(#name); \
  long wrap_##name(long a, long b, long c, long d, long e, long f) {           \
    return call_paused(next_##name, a, b, c, d, e, f);                         \
  }
UNSPOOL_WAITING_FUNCTIONS(UNSPOOL_DEFINE_WRAPPER)

long wrap_syscall(long number, long a, long b, long c, long d, long e, long f) asm("syscall");
long wrap_syscall(long number, long a, long b, long c, long d, long e, long f) {
  prepare_for_system_call(number, a, b, c);
  if (needs_no_pause(number, b)) return next_syscall.find()(number, a, b, c, d, e, f);
  return call_paused(next_syscall, number, a, b, c, d, e, f);
}
#pragma GCC visibility pop

}  // namespace unspool::preload
