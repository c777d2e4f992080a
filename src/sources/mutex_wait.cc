#include "sources/mutex_wait.h"

#include <linux/futex.h>

namespace unspool::sources {
namespace {

// The start of glibc's pthread_mutex_t, on all 64-bit architectures.
struct Mutex {
  uint32_t lock;
  uint32_t count;
  uint32_t owner;
  uint32_t users;
  uint32_t kind;
};

constexpr uint32_t locked_with_waiters = 2;
constexpr uint32_t type_and_elision_bits = 0x303;
constexpr uint32_t inherits_priority = 0x20;
constexpr uint32_t lock_pi2 = 13;  // FUTEX_LOCK_PI2, since Linux 5.14

}  // namespace

std::optional<MutexWait> find_mutex_wait(const FutexCall& call, target::Memory& memory) {
  if (call.timeout != 0 || (call.operation & FUTEX_PRIVATE_FLAG) == 0) return std::nullopt;
  const std::optional<Mutex> mutex = memory.read_value<Mutex>(call.address);
  if (!mutex || mutex->owner == 0 || mutex->users == 0) return std::nullopt;
  const uint32_t command = static_cast<uint32_t>(call.operation) & FUTEX_CMD_MASK;
  const uint32_t protocol = mutex->kind & ~type_and_elision_bits;
  if (command == FUTEX_WAIT && protocol == 0 && static_cast<uint32_t>(call.value) == locked_with_waiters &&
      mutex->lock == locked_with_waiters)
    return MutexWait{call.address, mutex->owner, false};
  if ((command == FUTEX_LOCK_PI || command == lock_pi2) && protocol == inherits_priority &&
      (mutex->lock & FUTEX_TID_MASK) == mutex->owner)
    return MutexWait{call.address, mutex->owner, true};
  return std::nullopt;
}

}  // namespace unspool::sources
