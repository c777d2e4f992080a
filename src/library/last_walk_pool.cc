#include "library/last_walk_pool.h"

#include <atomic>
#include <new>

#include "library/system.h"

namespace unspool::library {
namespace {

using LastWalk = RememberedStack<HostArch>;
static_assert(sizeof(LastWalk) <= 16 << 10);

constexpr unsigned capacity = 4096;
constexpr unsigned longest_search = 64;

struct Slot {
  std::atomic<uint64_t> owner = 0;  // its process id, then its thread id; 0 until the memory is there
  void* memory = nullptr;
};

constinit Slot slots[capacity];
constinit std::atomic<unsigned> slot_count = 0;
constinit std::atomic<unsigned> next_to_examine = 0;

// What a parent process owned is left alone: the thread that forked lives on here under another id.
void* take_over(uint64_t pid, uint64_t self) {
  const unsigned count = slot_count.load(std::memory_order_relaxed);
  for (unsigned tried = 0; tried < count && tried < longest_search; ++tried) {
    Slot& slot = slots[next_to_examine.fetch_add(1, std::memory_order_relaxed) % count];
    uint64_t owner = slot.owner.load(std::memory_order_acquire);
    const bool is_dead = owner >> 32 == pid && system_call(SYS_tgkill, pid, owner & UINT32_MAX, 0) == -ESRCH;
    if (is_dead && slot.owner.compare_exchange_strong(owner, self)) return slot.memory;
  }
  return nullptr;
}

void* map_new(uint64_t self) {
  unsigned index = slot_count.load(std::memory_order_relaxed);
  do {
    if (index == capacity) return nullptr;
  } while (!slot_count.compare_exchange_weak(index, index + 1, std::memory_order_relaxed));
  slots[index].memory = map_zeros(sizeof(LastWalk));
  if (slots[index].memory == nullptr) return nullptr;
  slots[index].owner.store(self, std::memory_order_release);
  return slots[index].memory;
}

}  // namespace

LastWalk* claim_last_walk() {
  const uint64_t pid = system_call(SYS_getpid);
  const uint64_t self = pid << 32 | system_call(SYS_gettid);
  if (void* used = take_over(pid, self)) return new (used) LastWalk();
  void* zeros = map_new(self);
  return zeros != nullptr ? std::launder(static_cast<LastWalk*>(zeros)) : nullptr;
}

}  // namespace unspool::library
