#pragma once

#include <sys/types.h>

#include <memory>
#include <string>

#include "process/binary.h"

namespace unspool::process {

// Where the names of a profile's module can be found on this machine.
struct Origin {
  std::shared_ptr<Binary> binary;  // null where there is no file
  pid_t generator = 0;             // for generated code, its process
  std::string jitdump;             // the file in which that describes the code, if it has mapped one
};

}  // namespace unspool::process
