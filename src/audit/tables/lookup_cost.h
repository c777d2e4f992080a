#pragma once

#include "audit/tables/dwarf_entries.h"
#include "audit/tables/histogram.h"

namespace unspool::audit {

// Adds, for each byte of the entry's code, how many CFI instructions a lookup of it reads: the CIE's, and the FDE's up
// to the advance that passes it. Padding is not counted.
void add_lookup_costs(const DwarfEntry& entry, Histogram& costs);

}  // namespace unspool::audit
