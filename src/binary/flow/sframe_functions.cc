#include "binary/flow/sframe_functions.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace unspool::flow {
namespace {

constexpr size_t max_rows = 1 << 18;  // of one function, with each repetition
constexpr uint64_t smallest_entry = 16;
constexpr uint64_t smallest_row = 2;

// The fewest bytes that a function takes if it shares none.
uint64_t least_size_of(const SframeFunction& function) {
  return smallest_entry + std::min(smallest_row * function.row_count, function.rows.size);
}

std::string fault_of(const SframeTable& table, SframeTable::Error error) {
  using Error = SframeTable::Error;
  switch (error) {
    case Error::unknown_version: return fmt::format("is of an unknown version ({})", table.version());
    case Error::unknown_flags: return fmt::format("has unknown flags ({:#x})", table.flags());
    case Error::none:
    case Error::unknown_abi: return "is for another architecture";
    case Error::not_sframe:
    case Error::cut_short: break;
  }
  return "has a damaged header";
}

bool append(std::vector<RowSpan>& rows, RowSpan& span, uint64_t start, const AddressRange& function) {
  if (!rows.empty() && start < rows.back().start) return false;
  if (start >= function.end) return true;
  if (!rows.empty()) rows.back().end = start;
  span.start = start;
  span.end = function.end;
  rows.push_back(span);
  return true;
}

}  // namespace

SframeTables read_sframe_tables(const Region& section, uint16_t machine) {
  SframeTables result;
  for (Region rest = section; !rest.empty(); rest = section.from(result.tables.back().next_table())) {
    SframeTable table;
    const SframeTable::Error error = table.parse(rest);
    if (error == SframeTable::Error::not_sframe && !result.tables.empty()) break;  // the slack that ld leaves
    if (error != SframeTable::Error::none || table.machine() != machine) {
      const std::string position =
          result.tables.empty() ? "" : fmt::format(" from {:#x} on", rest.address - section.address);
      result.ignored = fmt::format(".sframe{} {}, and is ignored", position, fault_of(table, error));
      break;
    }
    result.tables.push_back(table);
  }
  return result;
}

SframeFunctions::SframeFunctions(const ElfImage& image, const Region& section, uint16_t machine)
    : FunctionTable(".sframe") {
  SframeTables read = read_sframe_tables(section, machine);
  tables_ = std::move(read.tables);
  if (read.ignored) damage_.push_back(*read.ignored);
  add_functions(image, max_sharing * section.size);
  sort_functions();
}

void SframeFunctions::add_functions(const ElfImage& image, uint64_t max_bytes) {
  bool damaged = false;
  uint64_t bytes = 0;
  for (uint64_t table = 0; table < tables_.size(); ++table) {
    for (uint32_t number = 0; number < tables_[table].function_count(); ++number) {
      SframeFunction function;
      const bool readable = tables_[table].function(number, function);
      bytes += least_size_of(readable ? function : SframeFunction());
      if (bytes > max_bytes) {
        functions_.clear();
        damage_.emplace_back(".sframe has too many functions that share their rows, and is ignored");
        return;
      }
      if (readable && function.start == function.end) continue;
      if (readable && image.code_at(function.start).contains(function.start, function.end - function.start)) {
        functions_.push_back({{function.start, function.end}, table << 32 | number});
      } else if (!std::exchange(damaged, true)) {
        damage_.emplace_back(".sframe has damaged function entries");
      }
    }
  }
}

SframeFunction SframeFunctions::fields_of(const Function& function) const {
  SframeFunction fields;
  table_of(function).function(number_of(function), fields);
  return fields;
}

TableError SframeFunctions::find_row(uint64_t address, Row& row) const {
  const Function* function = find(address);
  if (function == nullptr) return TableError::not_covered;
  return table_of(*function).find_row(fields_of(*function), address, row);
}

void SframeFunctions::read_rows(const Function& function, FunctionRows& rows) const {
  const SframeTable& table = table_of(function);
  const SframeFunction fields = fields_of(function);
  rows = {};
  RowSpan span;
  if (fields.outermost && read_first_row(function, span.row)) append(rows.rows, span, function.start, function);
  size_t rows_read = 0;
  const uint64_t period = fields.repeat_size != 0 ? fields.repeat_size : function.end - function.start;
  for (uint64_t base = function.start; base < function.end && fields.row_count != 0; base += period) {
    Cursor cursor(fields.rows);
    for (uint32_t i = 0; i < fields.row_count; ++i) {
      uint32_t offset = 0;
      if (++rows_read > max_rows || !table.read_row(fields, cursor, offset, span.row) ||
          !append(rows.rows, span, base + offset, function)) {
        rows.error = TableError::bad_operand;
        return;
      }
      rows.bytes_read += smallest_row;
    }
  }
  if (rows.rows.empty() || rows.rows[0].start != function.start) rows.error = TableError::not_covered;
}

bool SframeFunctions::read_first_row(const Function& function, Row& row) const {
  return table_of(function).find_row(fields_of(function), function.start, row) == TableError::none;
}

}  // namespace unspool::flow
