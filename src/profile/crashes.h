#pragma once

// A crash is a sample of an event of its own, with a weight of 1. Without a stack, its thread is not known either.

#include "profile/labels.h"

namespace unspool::profile {

constexpr KnownLabel signal_label = {"signal", Unit::text};                // as "SIGSEGV"
constexpr KnownLabel signal_code_label = {"signal_code", Unit::text};      // as "SEGV_MAPERR", if it has a name
constexpr KnownLabel fault_address_label = {"fault_address", Unit::text};  // in hex, if the kernel gives one

}  // namespace unspool::profile
