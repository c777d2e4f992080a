#include "library/workspace.h"

#include <atomic>
#include <cstddef>
#include <new>

#include "library/system.h"

namespace unspool::library {
namespace {

constexpr unsigned capacity_bits = 7;
constexpr unsigned capacity = 1 << capacity_bits;

// The processor fetches the lines of its cache in pairs.
struct alignas(128) Slot {
  std::byte memory[sizeof(Workspace)];
  std::atomic<uint32_t> taken;  // a whole word: on RISC-V, GCC 12 needs libatomic to exchange a byte
};

constinit Slot slots[capacity] = {};

}  // namespace

Workspace* claim_workspace() {
  // Each stack starts at a slot of its own, so threads seldom meet.
  const uint64_t first = (address_of(__builtin_frame_address(0)) >> 16) * golden_ratio >> (64 - capacity_bits);
  for (unsigned tried = 0; tried < capacity; ++tried) {
    Slot& slot = slots[(first + tried) % capacity];
    if (slot.taken.load(std::memory_order_relaxed) == 0 && slot.taken.exchange(1, std::memory_order_acquire) == 0) {
      return new (slot.memory) Workspace;
    }
  }
  void* memory = map_zeros(sizeof(Workspace));
  return memory != nullptr ? new (memory) Workspace : nullptr;
}

void release_workspace(Workspace* workspace) {
  const uint64_t index = (address_of(workspace) - address_of(slots)) / sizeof(Slot);
  if (index < capacity) {
    slots[index].taken.store(0, std::memory_order_release);
  } else {
    system_call(SYS_munmap, address_of(workspace), sizeof(Workspace));
  }
}

}  // namespace unspool::library
