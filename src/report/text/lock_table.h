#pragma once

#include <span>

#include "profile/query/waits.h"
#include "report/text/text_report.h"

namespace unspool::report {

// The first few, each with those who wait for it and those who hold it.
void print_locks(TextReport& report, std::span<const ContendedLock> locks);

}  // namespace unspool::report
