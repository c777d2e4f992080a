#pragma once

#include "inspect/dwarf_entries.h"
#include "inspect/histogram.h"

namespace unspool::inspect {

// Adds, for each byte of the entry's code, how many CFI instructions a lookup of it reads: the CIE's, and the FDE's up
// to the advance that passes it. Padding is not counted.
void add_lookup_costs(const DwarfEntry& entry, Histogram& costs);

}  // namespace unspool::inspect
