#pragma once

// Rows as text, in the notation of docs/tables.md.

#include <cstdint>
#include <string>

#include "binary/disassembly.h"
#include "unwind/tables/row.h"

namespace unspool::check {

using binary::register_text;

// Such as "cfa=rsp+16 rbp=[cfa-16] ra=[cfa-8]". It is defined for Row and WideRow.
template <class RowType>
std::string row_text(uint16_t machine, const RowType& row);

}  // namespace unspool::check
