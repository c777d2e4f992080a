#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "binary/binary.h"

namespace unspool::binary {

// A generated function that its process has announced to debuggers, between two times on the monotonic clock.
struct RegisteredFunction {
  uint64_t start = 0;
  uint64_t size = 0;
  std::string symbol;
  uint64_t earliest_ns = 0;
  uint64_t latest_ns = 0;
};

using RegisteredFunctions = std::vector<RegisteredFunction>;

// Where the names of a profile's module can be found on this machine.
struct Origin {
  std::shared_ptr<Binary> binary;  // null where there is no file
  pid_t generator = 0;             // for generated code, its process
  std::string jitdump;             // the file in which that describes the code, if it has mapped one
  int64_t clock_offset_ns = 0;     // how far the times in that file are ahead of the host's monotonic clock
  std::shared_ptr<const RegisteredFunctions> registered;  // may be null
};

}  // namespace unspool::binary
