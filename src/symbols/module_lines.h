#pragma once

#include <span>

#include "binary/file_finder.h"
#include "profile/builder.h"
#include "symbols/source_locations.h"

namespace unspool::symbols {

// A module of a profile, and those of its files that are at hand.
struct ModuleFiles {
  profile::ModuleId module = 0;
  const binary::Binary* binary = nullptr;
  const binary::ElfFile* dwarf_file = nullptr;  // its debug file, or the binary itself
};

// Answers the sorted queries from DWARF and from Go's function table. False if there is neither, or if the DWARF cannot
// all be read, of which the finder warns.
bool find_lines(const ModuleFiles& files, std::span<SourceQuery> queries, profile::Builder& builder,
                binary::FileFinder& finder, SourceChecksums* checksums = nullptr);

}  // namespace unspool::symbols
