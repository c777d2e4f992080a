#pragma once

#include <span>

#include "binary/go/pclntab.h"
#include "profile/builder.h"
#include "symbols/source_locations.h"

namespace unspool::symbols {

// Answers the queries that are in Go's code from its function table, with the frames that Go's own stacks would have.
void find_go_locations(const binary::go::Pclntab& table, profile::ModuleId module, std::span<SourceQuery> queries,
                       profile::Builder& builder);

}  // namespace unspool::symbols
