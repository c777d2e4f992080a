#pragma once

// A walk of one of this process's stacks, as each entry point makes it.

#include <unspool/unspool.h>

#include <atomic>
#include <cstdint>

#include "library/live_code.h"
#include "library/live_stack.h"
#include "unwind/arch/architectures.h"
#include "unwind/walker.h"

// In the unit that tables use; 0 if the processor, whose AT_HWCAP is given, has no vectors of varying length.
extern "C" [[gnu::visibility("hidden")]] uint64_t unspool_local_vector_length(uint64_t capabilities);

// glibc allocates any other kind of thread-local storage on first use. musl never does, and refuses this kind in a
// library that is dlopened.
#ifdef __GLIBC__
#define UNSPOOL_THREAD_LOCAL [[gnu::tls_model("initial-exec"), gnu::visibility("hidden")]]
#else
#define UNSPOOL_THREAD_LOCAL [[gnu::visibility("hidden")]]
#endif

namespace unspool::library {

using HostRegisters = Registers<HostArch>;
using HostWalker = Walker<HostArch, LiveStack, LiveCode>;

UNSPOOL_THREAD_LOCAL extern constinit thread_local ThreadStack thread_stack;
[[gnu::visibility("hidden")]] extern std::atomic<unspool_caching> caching_level;

// A thread can change its vector length, so only the processor's capabilities are kept.
inline void load_vector_length(HostRegisters& registers) {
  if constexpr (has_vector_length<HostArch>) {
    constinit static std::atomic<uint64_t> capabilities = 0;
    if (capabilities.load(std::memory_order_relaxed) == 0) [[unlikely]]
      capabilities.store(auxiliary_value(AT_HWCAP), std::memory_order_relaxed);
    registers.set_vector_length(unspool_local_vector_length(capabilities.load(std::memory_order_relaxed)));
  }
}

class LocalWalk {
 public:
  // `registers` lie in the frame of a running function, and the walk changes them.
  [[gnu::always_inline]] LocalWalk(HostRegisters& registers, bool interrupted)
      : stack_(thread_stack, registers.values[HostArch::sp], address_of(&registers + 1) - 1),
        code_(caching_level.load(std::memory_order_relaxed)),
        walker_(registers, interrupted, stack_, code_) {
    load_vector_length(registers);
  }

  HostWalker& walker() { return walker_; }
  LiveCode& code() { return code_; }

 private:
  LiveStack stack_;
  LiveCode code_;
  HostWalker walker_;
};

}  // namespace unspool::library
