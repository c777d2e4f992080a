// The C API. unspool_backtrace() and unspool_walk() begin in assembly, which adds their caller's registers.

#include <unspool/unspool.h>

#include <atomic>
#include <cstdint>

#include "library/last_walk_pool.h"
#include "library/live_code.h"
#include "library/live_stack.h"
#include "unwind/arch/architectures.h"
#include "unwind/walker.h"

// In the unit that tables use; 0 if the processor, whose AT_HWCAP is given, has no vectors of varying length.
extern "C" [[gnu::visibility("hidden")]] uint64_t unspool_local_vector_length(uint64_t capabilities);

namespace unspool::library {
namespace {

using HostRegisters = Registers<HostArch>;

static_assert(UNSPOOL_METHOD_CODE == static_cast<int>(Method::code) &&
              UNSPOOL_METHOD_SIGNAL_FRAME == static_cast<int>(Method::signal_frame));
static_assert(UNSPOOL_END_STOPPED == static_cast<int>(Ending::depth_limit) &&
              UNSPOOL_END_STACK_LOOP == static_cast<int>(Ending::stack_loop));

struct ThreadState {
  ThreadStack stack;
  RememberedStack<HostArch>* last_walk = nullptr;
  bool has_claimed = false;
  std::atomic<bool> last_walk_in_use = false;  // by the walk that a signal handler has interrupted
};

// glibc allocates any other kind of thread-local storage on first use. musl never does, and refuses this kind in a
// library that is dlopened.
#ifdef __GLIBC__
[[gnu::tls_model("initial-exec")]]
#endif
constinit thread_local ThreadState thread_state;

constinit std::atomic<unspool_caching> caching_level = UNSPOOL_CACHE_ALL;

struct ArraySink {
  void** first;
  void** next;
  void** end;

  uint64_t count() const { return next - first; }
  uint64_t room() const { return end - next; }
  void add(const Frame& frame) { *next++ = reinterpret_cast<void*>(frame.pc); }
};

struct CallbackSink {
  unspool_callback callback;
  void* data;
  uint64_t size = 0;
  bool stopped = false;

  uint64_t count() const { return size; }
  uint64_t room() const { return stopped ? 0 : 1; }

  void add(const Frame& position) {
    const unspool_frame frame = {reinterpret_cast<void*>(position.pc), reinterpret_cast<void*>(position.sp),
                                 static_cast<unspool_method>(position.method), position.interrupted ? 1 : 0};
    stopped = callback(&frame, data) != 0;
    ++size;
  }
};

void load_context(const void* ucontext, HostRegisters& registers) {
  for (unsigned number = 0; number < HostArch::register_count; ++number) {
    registers.values[number] = word_at(address_of(ucontext) + HostArch::context_offsets[number]);
  }
  registers.known = (uint64_t{1} << HostArch::register_count) - 1;
}

// A thread can change its vector length, so only the processor's capabilities are kept.
void load_vector_length(HostRegisters& registers) {
  if constexpr (has_vector_length<HostArch>) {
    constinit static std::atomic<uint64_t> capabilities = 0;
    if (capabilities.load(std::memory_order_relaxed) == 0) [[unlikely]]
      capabilities.store(auxiliary_value(AT_HWCAP), std::memory_order_relaxed);
    registers.set_vector_length(unspool_local_vector_length(capabilities.load(std::memory_order_relaxed)));
  }
}

template <class Sink>
[[gnu::always_inline]] inline Ending walk(HostRegisters& registers, bool interrupted, Sink& sink) {
  const unspool_caching caching = caching_level.load(std::memory_order_relaxed);
  ThreadState& thread = thread_state;
  const bool remembers = caching == UNSPOOL_CACHE_ALL && !thread.last_walk_in_use.load(std::memory_order_relaxed);
  if (remembers) {
    thread.last_walk_in_use.store(true, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (!thread.has_claimed) [[unlikely]] {
      thread.last_walk = claim_last_walk();
      thread.has_claimed = true;
    }
  }
  load_vector_length(registers);
  LiveStack stack(thread.stack, registers.values[HostArch::sp], address_of(&registers + 1) - 1);
  LiveCode code(caching != UNSPOOL_CACHE_NONE);
  const Ending ending = Walker(registers, interrupted, stack, code).walk(sink, remembers ? thread.last_walk : nullptr);
  if (remembers) {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    thread.last_walk_in_use.store(false, std::memory_order_relaxed);
  }
  return ending;
}

[[gnu::flatten]] int fill_array(HostRegisters& registers, bool interrupted, void** pcs, int max) {
  if (pcs == nullptr || max <= 0) return 0;
  ArraySink sink = {pcs, pcs, pcs + max};
  walk(registers, interrupted, sink);
  return static_cast<int>(sink.count());
}

}  // namespace
}  // namespace unspool::library

using namespace unspool;
using namespace unspool::library;

extern "C" {

[[gnu::used]] int unspool_local_backtrace(void** pcs, int max, void* /*unused*/, HostRegisters* caller) {
  return fill_array(*caller, false, pcs, max);
}

[[gnu::used, gnu::flatten]] unspool_end unspool_local_walk(const void* ucontext, unspool_callback callback, void* data,
                                                           HostRegisters* registers) {
  if (callback == nullptr) return UNSPOOL_END_STOPPED;
  if (ucontext != nullptr) load_context(ucontext, *registers);
  CallbackSink sink = {callback, data};
  return static_cast<unspool_end>(walk(*registers, ucontext != nullptr, sink));
}

int unspool_backtrace_from(const void* ucontext, void** pcs, int max) {
  if (ucontext == nullptr) return 0;
  HostRegisters registers;
  load_context(ucontext, registers);
  return fill_array(registers, true, pcs, max);
}

const char* unspool_method_name(unspool_method method) {
  return static_cast<unsigned>(method) <= UNSPOOL_METHOD_SIGNAL_FRAME ? describe(static_cast<Method>(method))
                                                                      : "unknown";
}

const char* unspool_end_name(unspool_end end) {
  if (end == UNSPOOL_END_STOPPED) return "stopped";
  return static_cast<unsigned>(end) <= UNSPOOL_END_STACK_LOOP ? describe(static_cast<Ending>(end)) : "unknown";
}

void unspool_set_caching(unspool_caching caching) { caching_level.store(caching, std::memory_order_relaxed); }

}  // extern "C"
