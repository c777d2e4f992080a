#pragma once

#include <cstddef>
#include <cstdint>

namespace unspool::library {

struct KernelMapping {
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t file_start = 0;  // where the beginning of its file is mapped; 0 if it is not, or there is no file
};

// Reads /proc/self/maps for the executable mapping that holds `address`. It takes some tens of microseconds.
bool find_executable_mapping(uint64_t address, KernelMapping& mapping);

// The inode and the path of the file that is mapped at `address`; 0 and an empty path if there is none. The path may
// now be another file's.
uint64_t find_mapped_file(uint64_t address, char* path, size_t capacity);

}  // namespace unspool::library
