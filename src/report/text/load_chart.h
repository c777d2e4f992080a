#pragma once

#include "report/text/text_report.h"

namespace unspool::report {

// For a store: the cores in use over time, by the local clock, and how to narrow a report to their peak. If there are
// only waits, it shows the threads that were blocked.
void print_load_chart(const Profile& profile, TextReport& report);

}  // namespace unspool::report
