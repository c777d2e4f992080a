#pragma once

namespace unspool::library {

// Of a signal that the crash handler reports.
const char* signal_name(int number);

// Of an si_code; null if it has none.
const char* signal_code_name(int number, int code);

}  // namespace unspool::library
