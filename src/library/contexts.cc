#include "library/contexts.h"

#include "library/local_walk.h"

namespace unspool::library {
namespace {

// No field says who saved a context, so these are the traces that glibc leaves.
bool seems_saved_by_call([[maybe_unused]] uint64_t context, const HostRegisters& registers) {
  if constexpr (has_link_register<HostArch>) {
    return registers.values[HostArch::pc] == registers.values[HostArch::return_column] &&
           registers.values[HostArch::system_call_result] == 0;
  } else {
    // It points to the context's own floating-point area, or to the original's in a copy. The kernel aligns that area.
    // makecontext() leaves sp as it is at a function's entry.
    constexpr uint64_t pointer_offset = 224;
    constexpr uint64_t area_offset = 424;
    const uint64_t area = word_at(context + pointer_offset);
    return (area == context + area_offset || area % 16 == 8) &&
           registers.values[HostArch::sp] % HostArch::stack_alignment == 0;
  }
}

[[gnu::noinline]] bool follows_call(uint64_t pc) {
  LiveCode code(caching_level.load(std::memory_order_relaxed));
  return is_return_address<HostArch>(code, pc);
}

}  // namespace

bool load_context(const void* ucontext, HostRegisters& registers) {
  for (unsigned number = 0; number < HostArch::register_count; ++number) {
    registers.values[number] = word_at(address_of(ucontext) + HostArch::context_offsets[number]);
  }
  registers.known = (uint64_t{1} << HostArch::register_count) - 1;
  return !seems_saved_by_call(address_of(ucontext), registers) || !follows_call(registers.values[HostArch::pc]);
}

}  // namespace unspool::library
