#pragma once

#include "profile/query/call_breakdown.h"
#include "report/formats.h"
#include "report/text/text_report.h"

namespace unspool::report {

// A tree for the time on the CPU and one for the waits, without branches that have under that share of the two.
void print_breakdown(TextReport& report, const profile::CallBreakdown& breakdown, double least_share);

}  // namespace unspool::report
