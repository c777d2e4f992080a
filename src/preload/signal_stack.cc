#include "preload/signal_stack.h"

#include <csignal>
#include <utility>

#include "library/system.h"
#include "library/wrapped.h"
#include "preload/timer_signal.h"

namespace unspool::preload {
namespace {

using library::address_of;
using library::system_call;
using library::Wrapped;

// It also serves those of the program's handlers that ask for an alternate stack where there is none.
constexpr uint64_t stack_size = 256 << 10;
constexpr uint64_t guard_size = 64 << 10;  // the largest size of a page
constexpr uint64_t room_for_a_sample = 8 << 10;
constexpr uint64_t smallest_shared_stack = 16 << 10;

struct Stacks {
  void* own = nullptr;
  stack_t programs = {.ss_flags = SS_DISABLE};  // while ours is in its place
};

[[gnu::tls_model("initial-exec")]] constinit thread_local Stacks stacks;
constinit Wrapped<int(const stack_t*, stack_t*)> next_sigaltstack("sigaltstack");

[[gnu::constructor]] void find_sigaltstack() { next_sigaltstack.find(); }

stack_t current_stack() {
  stack_t stack = {};
  system_call(SYS_sigaltstack, 0, address_of(&stack));
  return stack;
}

void replace_small_stack() {
  const stack_t current = current_stack();
  if (current.ss_sp == stacks.own || current.ss_size >= smallest_shared_stack) return;
  stacks.programs = current;
  const stack_t own = {stacks.own, current.ss_flags & ~SS_DISABLE, stack_size};
  system_call(SYS_sigaltstack, address_of(&own));
}

int exchange_programs_stack(const stack_t* wanted, stack_t* old) {
  if (stacks.own == nullptr) return next_sigaltstack.find()(wanted, old);
  const BlockedTimerSignal blocked;
  const int result = next_sigaltstack.find()(wanted, old);
  if (result != 0) return result;
  if (old != nullptr && old->ss_sp == stacks.own) {
    const int in_use = stacks.programs.ss_size != 0 ? old->ss_flags & SS_ONSTACK : 0;
    *old = stacks.programs;
    old->ss_flags |= in_use;
  }
  if (wanted != nullptr) replace_small_stack();
  return 0;
}

}  // namespace

void* map_signal_stack() {
  const int64_t start = system_call(SYS_mmap, 0, guard_size + stack_size, PROT_READ | PROT_WRITE,
                                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1);
  if (start < 0) return nullptr;
  system_call(SYS_mprotect, start, guard_size, PROT_NONE);
  return reinterpret_cast<void*>(start + guard_size);
}

void unmap_signal_stack(void* stack) {
  system_call(SYS_munmap, address_of(stack) - guard_size, guard_size + stack_size);
}

void install_signal_stack(void* stack) {
  stacks.own = stack;
  replace_small_stack();
}

void remove_signal_stack() {
  void* const own = std::exchange(stacks.own, nullptr);
  if (own == nullptr) return;
  if (current_stack().ss_sp == own && system_call(SYS_sigaltstack, address_of(&stacks.programs)) != 0) return;
  unmap_signal_stack(own);
}

bool has_room_to_sample(const ucontext_t* context) {
  const uint64_t room = address_of(__builtin_frame_address(0)) - address_of(context->uc_stack.ss_sp);
  return room >= room_for_a_sample;
}

}  // namespace unspool::preload

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's names are reserved ones
extern "C" [[gnu::visibility("default")]] int sigaltstack(const stack_t* wanted, stack_t* old) noexcept {
  return unspool::preload::exchange_programs_stack(wanted, old);
}
