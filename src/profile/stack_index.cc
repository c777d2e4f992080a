#include "profile/stack_index.h"

#include <utility>

namespace unspool::profile {

StackId& StackIndex::slot_of(const std::vector<Stack>& rows, const Stack& wanted) {
  const uint64_t key = uint64_t{wanted.callers} << 32 | wanted.frame;
  size_t slot = (key ^ key >> 29) * 0x9e3779b97f4a7c15 >> (64 - bits_);
  while (slots_[slot] != no_id && rows[slots_[slot]] != wanted) slot = (slot + 1) & (slots_.size() - 1);
  return slots_[slot];
}

void StackIndex::add(const std::vector<Stack>& rows, StackId id) {
  slot_of(rows, rows[id]) = id;
  if (++used_ * 2 < slots_.size()) return;
  for (const StackId old : std::exchange(slots_, std::vector<StackId>(size_t{1} << ++bits_, no_id))) {
    if (old != no_id) slot_of(rows, rows[old]) = old;
  }
}

// No row comes before its callers', so the last has no callees. For the outermost frames, `next` is 0.
StackId StackIndex::intern(std::vector<Stack>& rows, const Stack& wanted) {
  const StackId next = wanted.callers + 1;
  if (next < rows.size()) {
    if (rows[next] == wanted) return next;
    for (; seen_ < rows.size(); ++seen_) {
      if (rows[seen_].callers + 1 != seen_) add(rows, seen_);
    }
    if (const StackId found = slot_of(rows, wanted); found != no_id) return found;
  }
  rows.push_back(wanted);
  return static_cast<StackId>(rows.size() - 1);
}

}  // namespace unspool::profile
