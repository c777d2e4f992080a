#pragma once

#include <cstdint>

#include "unwind/tables/expression.h"
#include "unwind/tables/row.h"

namespace unspool {

EvaluationError evaluate_cfa(const Row& row, const FrameContext& frame, uint64_t& cfa);

// The caller's value of one register. One that the row calls undefined gives unknown_register.
EvaluationError evaluate_register(const Row& row, unsigned column, const FrameContext& frame, uint64_t cfa,
                                  uint64_t& value);

}  // namespace unspool
