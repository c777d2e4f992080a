#include "preload/seccomp.h"

#include <linux/prctl.h>
#include <linux/seccomp.h>

#include <algorithm>
#include <cstdlib>
#include <ctime>

#include "library/system.h"
#include "library/wrapped.h"
#include "preload/fault_handler.h"
#include "preload/filter_check.h"
#include "preload/process.h"
#include "preload/ring_writer.h"

namespace unspool::preload {

using SystemCall = int64_t(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, long);
SystemCall real_system_call asm("__real_unspool_local_syscall");
SystemCall checked_system_call asm("__wrap_unspool_local_syscall");

namespace {

using library::address_of;
using library::system_call;

// Threads are spread over several, so that they seldom share a cache line.
struct alignas(64) WorkCount {
  std::atomic<int32_t> count;
};

constexpr unsigned work_count_bits = 6;
constinit WorkCount work_counts[1 << work_count_bits] = {};
constinit std::atomic<bool> has_filter = false;
constinit library::Wrapped<int(int, long, long, long, long)> next_prctl("prctl");

[[gnu::constructor(102)]] void find_prctl() { next_prctl.find(); }

// The wait is bounded, because work may be blocked in the kernel, or lie below a handler that has called us.
void await_other_threads() {
  constexpr timespec nap = {0, 1'000'000};
  constexpr int most_naps = 200;
  const auto is_busy = [](const WorkCount& work) { return work.count > 0; };
  for (int naps = 0; naps < most_naps && std::ranges::any_of(work_counts, is_busy); ++naps)
    real_system_call(address_of(&nap), 0, 0, 0, 0, 0, SYS_nanosleep);
}

// A filter outlasts exec, and system() and popen() pass the environment on past the wrappers.
void spoil_ring_address() {
  if (char* address = std::getenv(this_preload.variable); address != nullptr && *address != '\0') *address = 'x';
}

// The child of a vfork() runs in its parent's memory, on its parent's thread. The kernel clears the flag when it
// leaves.
void confine_vfork_child() {
  system_call(SYS_set_tid_address, address_of(&child_has_filter));
  child_has_filter = 1;
}

void confine_process() {
  before_filter();
  leave_ring();
  stop_watching_faults();
  spoil_ring_address();
  has_filter = true;
  await_other_threads();
}

// `filter` is 0 for the strict mode.
void prepare_for_filter(uint64_t filter) {
  if (is_confined() || (filter != 0 && filter_allows_sampling(filter))) return;
  const int error = errno;
  start_process();
  Ring* ring = open_ring();
  if (ring != nullptr) {
    ++ring->processes_with_filters;
    ring->gate.was_missed[hold_new_thread] = true;
  }
  ring != nullptr && !is_learnt_process() ? confine_vfork_child() : confine_process();
  errno = error;
}

// Libraries test for support with arguments that the kernel refuses.
void prepare_for_prctl(long option, long mode, long filter) {
  if (static_cast<int>(option) != PR_SET_SECCOMP) return;
  if (mode == SECCOMP_MODE_STRICT) prepare_for_filter(0);
  if (mode == SECCOMP_MODE_FILTER && filter != 0) prepare_for_filter(filter);
}

}  // namespace

void prepare_for_system_call(long number, long first, long second, long third) {
  if (number == SYS_prctl) return prepare_for_prctl(first, second, third);
  if (number != SYS_seccomp) return;
  const auto operation = static_cast<unsigned>(first);
  if (operation == SECCOMP_SET_MODE_STRICT && static_cast<unsigned>(second) == 0) prepare_for_filter(0);
  if (operation == SECCOMP_SET_MODE_FILTER && third != 0) prepare_for_filter(third);
}

bool is_confined() { return has_filter || child_has_filter != 0; }

void forget_sampler_work() {
  for (WorkCount& work : work_counts) work.count = 0;
}

SamplerWork::SamplerWork()
    : count_(
          work_counts[address_of(__builtin_thread_pointer()) * library::golden_ratio >> (64 - work_count_bits)].count) {
  ++count_;
}

// unspool_finish_transfer() comes here too, so this file uses only general registers.
int64_t checked_system_call(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f, long number) {
  if (is_confined()) return -EPERM;
  const SamplerWork work;
  return has_filter ? -EPERM : real_system_call(a, b, c, d, e, f, number);
}

// It has its symbol from a label, so that it does not clash with libc's declaration.
[[gnu::visibility("default")]] int wrap_prctl(int option, long a, long b, long c, long d) asm("prctl");
int wrap_prctl(int option, long a, long b, long c, long d) {
  prepare_for_prctl(option, a, b);
  return next_prctl.find()(option, a, b, c, d);
}

}  // namespace unspool::preload
