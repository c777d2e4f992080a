#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "binary/binary.h"
#include "binary/flow/function_table.h"
#include "unwind/tables/list_rows.h"

namespace unspool::audit {

constexpr const char* unreadable_debug_frame = ".debug_frame is damaged, or too large to decompress";

// An FDE, and the code for which a lookup finds it.
struct DwarfEntry : flow::AddressRange {
  const FrameSection* section = nullptr;
  Fde fde;

  // Calls visit(code, row) for each row, in order. On an error the rows before it have been visited.
  template <class Visit>
  TableError visit_rows(Visit visit) const {
    return list_rows<Row>(*section, fde, [&](uint64_t row_start, uint64_t row_end, const Row& row) {
      if (row_start < end) visit(flow::AddressRange{row_start, std::min(row_end, end)}, row);
    });
  }
};

// The entries of .eh_frame, and those of .debug_frame for other code: by address, and with no overlaps. What cannot be
// read gets a line on standard error, which names `path`.
std::vector<DwarfEntry> read_dwarf_entries(binary::Binary& binary, const std::string& path);

}  // namespace unspool::audit
