#pragma once

// Finding the loaded image that holds an address, without the dynamic loader's lock.

#include <cstdint>

#include "unwind/elf/image.h"

namespace unspool::library {

// Among the images that stay for as long as the process does: the program, the vDSO, the libraries that came with the
// program and, on musl, whose dlclose() does nothing, all libraries.
bool find_permanent_image(uint64_t address, ElfImage& image);

struct LoadedRange {
  uint64_t start = 0;  // of its ELF header, which is readable
  uint64_t end = 0;

  bool contains(uint64_t address) const { return address - start < end - start; }
};

struct LoadedLibrary {
  LoadedRange range;
  uint64_t link_map = 0;
};

// Whether find_loaded_library() can answer: with glibc 2.35 or later.
bool loader_finds_libraries();

// It makes no system call, unless a library is just being unloaded.
bool find_loaded_library(uint64_t address, LoadedLibrary& library);

// A number that no other load of a library has in this process; 0 if the loader does not tell.
uint64_t load_serial(const LoadedLibrary& library);

// The image whose ELF header is at the start of a page that is known to be readable. It makes no system call.
bool view_image(uint64_t header, ElfImage& image);

// The same at any address, if the header and the ends of the segments are really there.
bool probe_image(uint64_t header, ElfImage& image);

}  // namespace unspool::library
