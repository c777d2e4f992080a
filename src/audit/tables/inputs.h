#pragma once

#include <functional>
#include <string>
#include <vector>

#include "binary/binary.h"

namespace unspool::audit {

// All zeros unless it is an ELF file.
Elf64_Ehdr read_elf_header(const Descriptor& file);

struct Input {
  std::string path;
  bool named = false;  // rather than found in a folder
};

// The files among `paths`, and the programs and libraries under the folders among them. Throws Failure if there is
// none.
std::vector<Input> list_inputs(const std::vector<std::string>& paths);

// Throws Failure unless the file is whole, has its code, and is for one of our architectures.
void require_readable_tables(const binary::Binary& binary, const std::string& path);

// Its executable sections. Executable segments may hold headers and data too, so they serve only where there are none.
std::vector<Region> code_regions(const binary::Binary& binary);

// Visits each input once, however many names it has. One that cannot be opened, or whose visit throws Failure, gets a
// line on standard error, and the others go on. False if that happened to a file that was named, or every file.
bool visit_binaries(const std::vector<std::string>& paths,
                    const std::function<void(const std::string& path, binary::Binary&)>& visit);

}  // namespace unspool::audit
