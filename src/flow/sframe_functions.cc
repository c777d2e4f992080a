#include <algorithm>

#include "flow/function_table.h"
#include "tables/sframe.h"

namespace unspool::flow {
namespace {

class SframeFunctions final : public FunctionTable {
 public:
  SframeFunctions(const ElfImage& image, const Region& section, uint16_t machine) : FunctionTable(".sframe") {
    for (Region rest = section; !rest.empty() && add_table(image, rest, machine);)
      rest = section.from(tables_.back().next_table());
    sort_functions();
  }

  void read_rows(const Function& function, FunctionRows& rows) const override {
    const SframeTable& table = tables_[function.key >> 32];
    SframeFunction fields;
    table.function(static_cast<uint32_t>(function.key), fields);
    rows = {};
    const uint64_t period = fields.repeat_size != 0 ? fields.repeat_size : function.end - function.start;
    for (uint64_t base = function.start; base < function.end && rows.rows.size() < max_rows; base += period) {
      Cursor cursor(fields.rows);
      for (uint32_t i = 0; i < fields.row_count; ++i) {
        RowSpan span;
        uint32_t offset = 0;
        if (!table.read_row(fields, cursor, offset, span.row) || !append(rows.rows, span, base + offset, function)) {
          rows.error = TableError::bad_operand;
          return;
        }
      }
    }
    if (rows.rows.empty() || rows.rows[0].start != function.start) rows.error = TableError::not_covered;
  }

  bool read_first_row(const Function& function, Row& row) const override {
    FunctionRows all;
    read_rows(function, all);
    if (all.error == TableError::none) row = all.rows[0].row;
    return all.error == TableError::none;
  }

 private:
  static constexpr size_t max_rows = 1 << 18;

  bool add_table(const ElfImage& image, const Region& bytes, uint16_t machine) {
    SframeTable table;
    const SframeTable::Error error = table.parse(bytes);
    if (error == SframeTable::Error::not_sframe && !tables_.empty()) return false;  // the slack that ld leaves
    if (error != SframeTable::Error::none || table.machine() != machine) {
      damage_.emplace_back(error == SframeTable::Error::unknown_version
                               ? ".sframe is of an unknown version, and is ignored"
                               : ".sframe has a damaged header, and is ignored");
      return false;
    }
    bool damaged = false;
    for (uint32_t number = 0; number < table.function_count(); ++number) {
      SframeFunction function;
      const bool sound = table.function(number, function) &&
                         (function.start == function.end ||
                          image.code_at(function.start).contains(function.start, function.end - function.start));
      damaged |= !sound;
      if (sound && function.start != function.end)
        functions_.push_back({{function.start, function.end}, tables_.size() << 32 | number});
    }
    if (damaged) damage_.emplace_back(".sframe has damaged function entries");
    tables_.push_back(table);
    return true;
  }

  static bool append(std::vector<RowSpan>& rows, RowSpan& span, uint64_t start, const Function& function) {
    if (!rows.empty() && start < rows.back().start) return false;
    if (start >= function.end) return true;
    if (!rows.empty()) rows.back().end = start;
    span.start = start;
    span.end = function.end;
    rows.push_back(span);
    return true;
  }

  std::vector<SframeTable> tables_;
};

}  // namespace

std::unique_ptr<FunctionTable> read_sframe_functions(const ElfImage& image, const Region& section, uint16_t machine) {
  return std::make_unique<SframeFunctions>(image, section, machine);
}

}  // namespace unspool::flow
