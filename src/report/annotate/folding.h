#pragma once

#include <cstddef>

#include "report/annotate/draft.h"

namespace unspool::report {

// Replaces each long stretch of cold rows of a weighed draft by one row, which has yet to be weighed.
void fold_cold_rows(Draft& draft, size_t most_hot_rows);

}  // namespace unspool::report
