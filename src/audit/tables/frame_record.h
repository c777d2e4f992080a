#pragma once

// AArch64's GCC keeps the CFA on sp even where fp points to the frame record, so a row does not tell whether it does.

#include <cstdint>

#include "audit/tables/frame_rule.h"
#include "unwind/bytes/region.h"

namespace unspool::audit {

// Is shown the rules of one function in order.
class FrameRecordFinder {
 public:
  FrameRecordFinder(uint16_t machine, const Region& code) : machine_(machine), code_(code) {}

  // Where in `span`, whose CFA is on sp, fp starts to point to the frame record; the span's end if nowhere.
  uint64_t set_up_from(const RuleSpan& span);

 private:
  uint16_t machine_;
  Region code_;
  bool has_passed_prologue_ = false;
};

}  // namespace unspool::audit
