#include "library/declared_stacks.h"

#include <cerrno>

#include "library/system.h"

namespace unspool::library {
namespace {

constinit RangeMap stacks;  // the first word of data is the lowest readable address

}  // namespace

int declare_stack(uint64_t start, uint64_t size) {
  constexpr uint64_t largest_stack = uint64_t{1} << 36;
  const uint64_t end = start + size;
  if (start == 0 || size == 0 || size > largest_stack || end >> 62 != 0 || end < start) return EINVAL;
  if (!is_readable(end - 1)) return EFAULT;
  // The context of an overflow points into the guard.
  uint64_t low = start;
  while (!is_readable(low)) low = page_of(low) + page_size;
  forget_stack(start);
  return stacks.insert({start, end, {low, 0}}) ? 0 : ENOMEM;
}

void forget_stack(uint64_t start) {
  RangeMap::Entry entry;
  if (RangeMap::Slot* slot = stacks.find_by_start(start, entry)) slot->release();
}

AddressRange find_declared_stack(uint64_t address, std::atomic<const RangeMap::Slot*>& last) {
  RangeMap::Entry entry;
  const RangeMap::Slot* slot = last.load(std::memory_order_relaxed);
  if (slot == nullptr || !slot->read(address, entry)) {
    slot = stacks.find(address, entry);
    if (slot == nullptr) return {};
    last.store(slot, std::memory_order_relaxed);
  }
  return address >= entry.data[0] ? AddressRange{entry.data[0], entry.end - entry.data[0]} : AddressRange{};
}

}  // namespace unspool::library
