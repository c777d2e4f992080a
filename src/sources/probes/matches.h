#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "binary/symbol_table.h"
#include "sources/probes/pattern.h"

namespace unspool::sources::probes {

struct Match {
  const binary::Symbol* symbol = nullptr;
  std::string name;
};

// The entries that a pattern names among the `symbols` of a binary and its debug file, one for each address.
std::vector<Match> find_matches(const Pattern& pattern, binary::Binary& binary,
                                const std::optional<binary::ElfFile>& debug_file,
                                std::span<const binary::Symbol> symbols);

}  // namespace unspool::sources::probes
