#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "binary/debug_info.h"
#include "profile/builder.h"
#include "symbols/source_checksums.h"

namespace unspool::symbols {

struct SourceQuery {
  uint64_t address = 0;
  profile::FunctionId named = profile::no_id;     // by the symbol table, whose name the outermost function keeps
  profile::LocationId location = profile::no_id;  // the answer, if there is one
};

// Adds the lines and inlined calls of a module's addresses to the profile, on all cores. The queries are sorted, and
// only the units that hold one are parsed. Returns what could not be read, if anything, or throws Failure if nothing
// could. `checksums` gets those of the source files of these units.
std::string find_source_locations(const binary::DebugInfo& info, profile::ModuleId module,
                                  std::span<SourceQuery> queries, profile::Builder& builder,
                                  SourceChecksums* checksums = nullptr);

}  // namespace unspool::symbols
