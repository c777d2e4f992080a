#pragma once

#include <cstdint>

namespace unspool::library {

struct KernelMapping {
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t file_start = 0;  // where the beginning of its file is mapped; 0 if it is not, or there is no file
};

// Reads /proc/self/maps for the executable mapping that holds `address`. It takes some tens of microseconds.
bool find_executable_mapping(uint64_t address, KernelMapping& mapping);

}  // namespace unspool::library
