#pragma once

#include <memory>
#include <string>
#include <vector>

#include "audit/verify/stepper.h"

namespace unspool::verify {

// Starts a command on this machine, and follows all its threads and descendants. Throws Failure if it cannot.
std::unique_ptr<Stepper> start_under_ptrace(const std::vector<std::string>& command);

}  // namespace unspool::verify
