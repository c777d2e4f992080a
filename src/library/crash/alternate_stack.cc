#include "library/crash/alternate_stack.h"

#include <sys/resource.h>

#include <algorithm>
#include <csignal>

#include "library/live_stack.h"
#include "library/system.h"

namespace unspool::library {
namespace {

constexpr uint64_t guard_size = 64 << 10;  // a whole number of pages of any size

uint64_t main_stack_size() {
  constexpr uint64_t if_unlimited = 1 << 30;
  rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
  system_call(SYS_prlimit64, 0, RLIMIT_STACK, 0, address_of(&limit));
  return limit.rlim_cur == RLIM_INFINITY ? if_unlimited : limit.rlim_cur;
}

}  // namespace

AlternateStack AlternateStack::map(uint64_t thread_stack_size) {
  constexpr uint64_t largest = uint64_t{1} << 36;
  // Rounded up with a margin, so that even the smallest has room for the kernel's frame and the report.
  const uint64_t size = (std::min(thread_stack_size, largest) / guard_size + 2) * guard_size;
  const int64_t guard = system_call(SYS_mmap, 0, guard_size + size, PROT_NONE,
                                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1);
  if (guard < 0) return {};
  const AlternateStack stack = {guard + guard_size, size};
  if (system_call(SYS_mprotect, stack.start, size, PROT_READ | PROT_WRITE) == 0) return stack;
  stack.unmap();
  return {};
}

AlternateStack AlternateStack::map_for_this_thread() {
  const uint64_t given = given_stack_size();
  return map(given != 0 ? given : main_stack_size());
}

uint64_t AlternateStack::current() {
  stack_t stack = {};
  system_call(SYS_sigaltstack, 0, address_of(&stack));
  return (stack.ss_flags & SS_DISABLE) != 0 ? 0 : address_of(stack.ss_sp);
}

void AlternateStack::enable() const {
  const stack_t stack = {.ss_sp = reinterpret_cast<void*>(start), .ss_flags = 0, .ss_size = size};
  system_call(SYS_sigaltstack, address_of(&stack));
}

void AlternateStack::unmap() const {
  const stack_t none = {.ss_sp = nullptr, .ss_flags = SS_DISABLE, .ss_size = 0};
  if (current() == start && system_call(SYS_sigaltstack, address_of(&none)) != 0) return;
  system_call(SYS_munmap, start - guard_size, guard_size + size);
}

}  // namespace unspool::library
