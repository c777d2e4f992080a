#include "library/crash/scratch.h"

#include <atomic>
#include <cstddef>
#include <new>

#include "library/system.h"

namespace unspool::library {
namespace {

struct Slot {
  alignas(Scratch) std::byte memory[sizeof(Scratch)];
  std::atomic<uint32_t> taken;
};

constinit Slot slots[2] = {};

void* claim_memory() {
  for (Slot& slot : slots) {
    if (slot.taken.exchange(1, std::memory_order_acquire) == 0) return slot.memory;
  }
  return map_zeros(sizeof(Scratch));
}

}  // namespace

ClaimedScratch::ClaimedScratch() {
  if (void* memory = claim_memory()) scratch_ = new (memory) Scratch;
}

ClaimedScratch::~ClaimedScratch() {
  for (Slot& slot : slots) {
    if (address_of(scratch_) != address_of(slot.memory)) continue;
    slot.taken.store(0, std::memory_order_release);
    return;
  }
  if (scratch_ != nullptr) system_call(SYS_munmap, address_of(scratch_), sizeof(Scratch));
}

}  // namespace unspool::library
