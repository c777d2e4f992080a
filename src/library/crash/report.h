#pragma once

// The text of a report. docs/library.md specifies it, and `unspool symbolize -` parses it.

#include <csignal>

#include "library/crash/output.h"

namespace unspool::library {

// The si_code of a signal of which only the number is known.
constexpr int unknown_signal_code = -128;

void write_crash_report(const Destination& destination, const siginfo_t& signal, const void* ucontext);

}  // namespace unspool::library
