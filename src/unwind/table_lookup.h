#pragma once

#include "unwind/outcome.h"
#include "unwind/tables/row.h"

namespace unspool {

// The result of looking for an address's CFI row, and the format of the table that has it.
struct TableLookup {
  TableError error = TableError::not_covered;
  Method method = Method::dwarf;
};

}  // namespace unspool
