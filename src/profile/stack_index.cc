#include "profile/stack_index.h"

#include <utility>

namespace unspool::profile {
namespace {

uint32_t hash_of(const Stack& stack) {
  const uint64_t key = uint64_t{stack.callers} << 32 | stack.frame;
  return static_cast<uint32_t>((key ^ key >> 29) * 0x9e3779b97f4a7c15 >> 32);
}

}  // namespace

StackId StackIndex::find(const std::vector<Stack>& rows, const Stack& wanted) const {
  const uint32_t hash = hash_of(wanted);
  for (size_t index = hash >> (32 - bits_);; index = (index + 1) & (slots_.size() - 1)) {
    const Slot& slot = slots_[index];
    if (slot.id == no_id || (slot.hash == hash && rows[slot.id] == wanted)) return slot.id;
  }
}

void StackIndex::place(Slot slot) {
  size_t index = slot.hash >> (32 - bits_);
  while (slots_[index].id != no_id) index = (index + 1) & (slots_.size() - 1);
  slots_[index] = slot;
}

void StackIndex::add(Slot slot) {
  place(slot);
  if (++used_ * 4 < slots_.size() * 3) return;
  for (const Slot old : std::exchange(slots_, std::vector<Slot>(size_t{1} << ++bits_))) {
    if (old.id != no_id) place(old);
  }
}

// No row comes before its callers', so the last has no callees. For the outermost frames, `next` is 0.
StackId StackIndex::intern(std::vector<Stack>& rows, const Stack& wanted) {
  const StackId next = wanted.callers + 1;
  if (next < rows.size()) {
    if (rows[next] == wanted) return next;
    for (; seen_ < rows.size(); ++seen_) {
      if (rows[seen_].callers + 1 != seen_) add({seen_, hash_of(rows[seen_])});
    }
    if (const StackId found = find(rows, wanted); found != no_id) return found;
  }
  rows.push_back(wanted);
  return static_cast<StackId>(rows.size() - 1);
}

}  // namespace unspool::profile
