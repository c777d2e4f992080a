#include "preload/cpu_timer.h"

#include <algorithm>
#include <atomic>
#include <ctime>

#include "library/system.h"
#include "preload/interrupted_call.h"
#include "preload/ring_writer.h"

namespace unspool::preload {
namespace {

using library::address_of;
using library::system_call;

constexpr uint64_t microsecond = 1'000;
constexpr uint64_t second = 1'000'000'000;

timespec timespec_of(uint64_t ns) { return {static_cast<time_t>(ns / second), static_cast<long>(ns % second)}; }

uint64_t cpu_ns() { return read_clock(CLOCK_THREAD_CPUTIME_ID); }

// The timers of all threads, each as its process above its id. A forked child has none of its parent's, so an entry of
// another process is free.
constinit std::atomic<uint64_t> all_timers[1 << 16] = {};
constinit std::atomic<bool> refuses_timers = false;

uint64_t entry_for(int timer) { return uint64_t{own_pid()} << 32 | static_cast<uint32_t>(timer); }

// No entry after the first that is 0 has ever been used.
constexpr uint64_t deleted_entry = 1;

bool list_timer(int timer) {
  const uint64_t wanted = entry_for(timer);
  return std::ranges::any_of(all_timers, [&](std::atomic<uint64_t>& entry) {
    uint64_t old = entry;
    return old >> 32 != wanted >> 32 && entry.compare_exchange_strong(old, wanted);
  });
}

void delete_timers(auto is_meant) {
  for (std::atomic<uint64_t>& entry : all_timers) {
    uint64_t old = entry;
    if (old == 0) return;
    if (is_meant(old) && entry.compare_exchange_strong(old, deleted_entry))
      system_call(SYS_timer_delete, static_cast<uint32_t>(old));
  }
}

void delete_timer(int timer) {
  delete_timers([meant = entry_for(timer)](uint64_t entry) { return entry == meant; });
}

// Negative if the kernel refuses. The signal carries the clock.
int create_timer(clockid_t clock) {
  sigevent event = {};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = timer_signal;
  event.sigev_value.sival_int = clock;
  event._sigev_un._tid = static_cast<pid_t>(own_tid());
  int timer = -1;
  if (system_call(SYS_timer_create, clock, address_of(&event), address_of(&timer)) != 0) return -1;
  if (!list_timer(timer)) {
    system_call(SYS_timer_delete, timer);
    return -1;
  }
  if (!refuses_timers) return timer;
  delete_timer(timer);
  return -1;
}

// Pausing costs about a microsecond, which is too much for a thread that is busy making calls.
class PauseBudget {
 public:
  void count_pause() { ++pauses_; }
  bool is_exceeded() const { return is_exceeded_; }
  bool mostly_waits() const { return mostly_waits_; }

  void review(uint64_t now_ns, uint64_t used_ns) {
    constexpr uint64_t shortest_window = 40'000 * microsecond;
    constexpr uint64_t least_time_a_pause = 50 * microsecond;
    const uint64_t window_ns = now_ns - start_ns_;
    if (window_ns < shortest_window) return;
    is_exceeded_ = pauses_ * least_time_a_pause > window_ns && 2 * (used_ns - used_before_ns_) > window_ns;
    mostly_waits_ = pauses_ > 0 && 2 * (used_ns - used_before_ns_) < window_ns;
    pauses_ = 0;
    start_ns_ = now_ns;
    used_before_ns_ = used_ns;
  }

 private:
  uint64_t start_ns_ = 0;
  uint64_t used_before_ns_ = 0;
  uint64_t pauses_ = 0;
  bool is_exceeded_ = false;
  bool mostly_waits_ = false;
};

// Its thread and that thread's signal handlers use it, so a handler may run between any two of its statements.
class CpuTimer {
 public:
  bool start(uint64_t period_ns, uint64_t periods_per_stride) {
    *this = {};
    tick_timer_ = create_timer(CLOCK_THREAD_CPUTIME_ID);
    if (tick_timer_ < 0) return false;
    monotonic_timer_ = create_timer(CLOCK_MONOTONIC);
    owner_ = own_tid();
    period_ns_ = period_ns;
    stride_ns_ = period_ns * periods_per_stride;
    const uint64_t now_ns = monotonic_ns();
    const uint64_t used_ns = cpu_ns();
    budget_.review(now_ns, used_ns);
    random_state_ = now_ns ^ uint64_t { owner_ } << 40;
    stride_end_ns_ = used_ns;
    choose_next_point();
    set_timers(used_ns);
    return true;
  }

  void stop() {
    const bool has_timers = is_own();
    owner_ = 0;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (!has_timers) return;
    delete_timer(tick_timer_);
    delete_monotonic_timer();
  }

  // A pause from a deeper frame is that of a signal handler inside another. One from elsewhere follows a longjmp.
  void pause(uint64_t frame) {
    constexpr uint64_t deepest_handler = 1 << 20;
    if (paused_by_ - frame > deepest_handler) paused_by_ = frame;
    budget_.count_pause();
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (is_armed_ && is_own()) set_monotonic_timer(0);
  }

  void resume(uint64_t frame) {
    if (paused_by_ != frame && paused_by_ != 0) return;
    paused_by_ = 0;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (!uses_monotonic_timer() || !is_own()) return;
    const uint64_t point_ns = point_ns_;
    if (const uint64_t used_ns = cpu_ns(); used_ns < point_ns) {
      set_monotonic_timer(point_ns - used_ns);
    } else {
      set_tick_timer(point_ns);  // one that is set in the past signals at once
    }
  }

  void serve(const siginfo_t& signal, ucontext_t* context, ExpiryHandler handler) {
    if (!is_own()) return;
    const bool is_monotonic = signal.si_value.sival_int == CLOCK_MONOTONIC;
    const Interruption interruption = is_monotonic ? undo_interruption(context) : Interruption::none;
    if (is_monotonic) is_armed_ = false;
    // This thread makes such calls past the wrappers, and a repeated one starts its time-out afresh.
    if (interruption >= Interruption::repeated) delete_monotonic_timer();
    if (Ring* ring = open_ring(); ring != nullptr && interruption == Interruption::failed) ++ring->failed_calls;

    const uint64_t used_ns = cpu_ns();
    if (interruption == Interruption::none && handler != nullptr && used_ns >= point_ns_) {
      return expire(context, handler, used_ns);
    }
    if (uses_monotonic_timer() && paused_by_ == 0) {
      const bool must_wait = interruption != Interruption::none || handler == nullptr;
      set_monotonic_timer(std::max(point_ns_ - std::min(point_ns_, used_ns), must_wait ? next_retry_ns() : 1));
    }
  }

 private:
  // The child of a vfork or a raw fork has this state, and none of the timers.
  bool is_own() const { return owner_ == own_tid(); }

  bool uses_monotonic_timer() const { return owner_ != 0 && monotonic_timer_ >= 0 && !budget_.is_exceeded(); }

  // SplitMix64.
  uint64_t random_below(uint64_t limit) {
    uint64_t bits = random_state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return (bits ^ bits >> 31) % limit;
  }

  // A thread that mostly waits has little CPU time to sample, and time to spare, so its strides are shorter.
  void choose_next_point() {
    point_periods_ = std::max<uint64_t>(stride_ns_ / period_ns_ / (budget_.mostly_waits() ? 4 : 1), 1);
    point_ns_ = stride_end_ns_ + 1 + random_below(point_periods_ * period_ns_);
    stride_end_ns_ += point_periods_ * period_ns_;
  }

  // A thread that waits in a call with no wrapper is woken ever less often, at random times.
  uint64_t next_retry_ns() {
    constexpr uint32_t max_doublings = 20;
    const uint64_t least_ns = 125 * microsecond << std::min(retries_++ / 2, max_doublings);
    return least_ns + random_below(2 * least_ns);
  }

  void expire(const ucontext_t* context, ExpiryHandler handler, uint64_t used_ns) {
    Expiry expiry = {.is_at_tick = !uses_monotonic_timer()};
    for (; point_ns_ <= used_ns; choose_next_point()) expiry.periods += point_periods_;
    handler(context, expiry);
    if (owner_ == 0) return;
    // The handler's own time is left out, or a slow one would follow itself for ever.
    const uint64_t own_ns = cpu_ns() - used_ns;
    point_ns_ += own_ns;
    stride_end_ns_ += own_ns;
    retries_ = 0;
    budget_.review(monotonic_ns(), used_ns);
    set_timers(used_ns + own_ns);
  }

  void set_timers(uint64_t used_ns) {
    const bool is_precise = uses_monotonic_timer() && paused_by_ == 0;
    set_tick_timer(point_ns_ + (is_precise ? 2 * stride_ns_ : 0));
    if (is_precise) set_monotonic_timer(point_ns_ - used_ns);
  }

  // It repeats, since glibc's own handler may take a signal.
  void set_tick_timer(uint64_t used_ns) const {
    const itimerspec schedule = {timespec_of(stride_ns_), timespec_of(used_ns)};
    system_call(SYS_timer_settime, tick_timer_, TIMER_ABSTIME, address_of(&schedule));
  }

  // 0 turns it off.
  void set_monotonic_timer(uint64_t delay_ns) {
    const itimerspec schedule = {{}, timespec_of(delay_ns)};
    system_call(SYS_timer_settime, monotonic_timer_, 0, address_of(&schedule));
    is_armed_ = delay_ns != 0;
  }

  void delete_monotonic_timer() {
    if (monotonic_timer_ >= 0) delete_timer(monotonic_timer_);
    monotonic_timer_ = -1;
    is_armed_ = false;
  }

  uint32_t owner_ = 0;
  int tick_timer_ = -1;
  int monotonic_timer_ = -1;
  bool is_armed_ = false;   // the monotonic timer may be running
  uint64_t paused_by_ = 0;  // a frame
  uint32_t retries_ = 0;
  uint64_t period_ns_ = 0;
  uint64_t stride_ns_ = 0;      // the usual one
  uint64_t point_periods_ = 0;  // in the stride of the next point
  uint64_t stride_end_ns_ = 0;  // this and the point are CPU times
  uint64_t point_ns_ = 0;
  uint64_t random_state_ = 0;
  PauseBudget budget_;
};

[[gnu::tls_model("initial-exec")]] constinit thread_local CpuTimer timer;

}  // namespace

bool start_cpu_timer(uint64_t period_ns, uint64_t periods_per_stride) {
  return timer.start(period_ns, periods_per_stride);
}
void stop_cpu_timer() { timer.stop(); }

void delete_all_cpu_timers() {
  refuses_timers = true;
  delete_timers([pid = own_pid()](uint64_t entry) { return entry >> 32 == pid; });
}

void pause_cpu_timer(const void* frame) { timer.pause(address_of(frame)); }
void resume_cpu_timer(const void* frame) { timer.resume(address_of(frame)); }

void serve_cpu_timer(const siginfo_t& signal, ucontext_t* context, ExpiryHandler handler) {
  timer.serve(signal, context, handler);
}

}  // namespace unspool::preload
