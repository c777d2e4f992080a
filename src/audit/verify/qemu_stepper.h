#pragma once

#include <memory>
#include <string>
#include <vector>

#include "audit/verify/foreign_program.h"
#include "audit/verify/stepper.h"

namespace unspool::verify {

// Starts a command under qemu-user, and follows one of its threads: the first, or the first to reach an address that it
// is run to. Throws Failure if it cannot.
std::unique_ptr<Stepper> start_under_qemu(const ForeignProgram& program, const std::vector<std::string>& command);

}  // namespace unspool::verify
