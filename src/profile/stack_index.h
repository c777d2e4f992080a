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
  StackId& slot_of(const std::vector<Stack>& rows, const Stack& wanted);
  void add(const std::vector<Stack>& rows, StackId id);

  unsigned bits_ = 6;
  std::vector<StackId> slots_ = std::vector<StackId>(size_t{1} << bits_, no_id);  // at most half are in use
  size_t used_ = 0;
  StackId seen_ = 0;  // the rows before this one are in `slots_`, if they belong there
};

}  // namespace unspool::profile
