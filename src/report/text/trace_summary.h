#pragma once

#include "report/formats.h"
#include "report/text/text_report.h"

namespace unspool::report {

// The part of a summary that is about calls: their times, their callers and the slowest.
void print_trace_summary(const Profile& profile, TextReport& report);

}  // namespace unspool::report
