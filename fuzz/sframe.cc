// SFrame. The parts: the section's address; the section.

#include "unwind/tables/sframe.h"

#include "input.h"

namespace unspool::fuzz {
namespace {

void look_up(const SframeTable& table, uint64_t address) {
  SframeFunction function;
  if (table.find_function(address, function) != TableError::none) return;
  require(function.covers(address), "the function that is found covers the address");
  Row row;
  table.find_row(function, address, row);
}

}  // namespace

void fuzz(Input& input) {
  const uint64_t address = Cursor(input.next_part()).u64();
  SframeTable table;
  if (table.parse(input.next_part(address)) != SframeTable::Error::none) return;
  table.machine();
  for (uint32_t number = 0; number < table.function_count(); ++number) {
    SframeFunction function;
    if (!table.function(number, function)) continue;
    Cursor rows(function.rows);
    Row row;
    uint32_t start = 0;
    for (uint32_t i = 0; i < function.row_count && table.read_row(function, rows, start, row);) ++i;
    look_up(table, function.start);
    look_up(table, function.end - 1);
  }
}

}  // namespace unspool::fuzz
