#pragma once

#include <cstdint>
#include <vector>

#include "profile/profile.h"

namespace unspool::profile {

// Finds a stack's row. A new stack adds its new frames in one go, so most rows directly follow their callers'. Only the
// others are hashed.
class StackIndex {
 public:
  // Appends it to `rows` if it is new. Others may append too.
  StackId intern(std::vector<Stack>& rows, const Stack& wanted);

 private:
  // With the hash at hand, a search reads no other row than its own, and growing reads none.
  struct Slot {
    StackId id = no_id;
    uint32_t hash = 0;
  };

  StackId find(const std::vector<Stack>& rows, const Stack& wanted) const;
  void place(Slot slot);
  void add(Slot slot);

  unsigned bits_ = 6;
  std::vector<Slot> slots_ = std::vector<Slot>(size_t{1} << bits_);  // at most three quarters are in use
  size_t used_ = 0;
  StackId seen_ = 0;  // the rows before this one are in `slots_`, if they belong there
};

}  // namespace unspool::profile
