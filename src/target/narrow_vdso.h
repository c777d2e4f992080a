#pragma once

#include <sys/types.h>

#include <memory>

#include "binary/binary.h"

namespace unspool::target {

// The vDSO that all 32-bit x86 processes of this kernel share, from `pid` or, if that has gone, from a process that is
// started for it. Null if neither can be read.
std::shared_ptr<binary::Binary> copy_narrow_vdso(pid_t pid);

}  // namespace unspool::target
