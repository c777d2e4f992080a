// Call frame information. The parts: the section's address and format; the section; a DWARF expression.

#include "input.h"
#include "unwind/bytes/cursor.h"
#include "unwind/row_evaluation.h"
#include "unwind/tables/find_row.h"
#include "unwind/tables/frame_table.h"
#include "unwind/tables/list_rows.h"

namespace unspool::fuzz {
namespace {

class AnyFrame final : public FrameContext {
 public:
  bool read_register(uint64_t number, uint64_t& value) const override {
    value = number << 59;
    return number < Row::columns;
  }

  bool read_word(uint64_t address, uint64_t& value) const override {
    value = ~address;
    return address % 8 == 0;
  }

  uint64_t load_bias() const override { return 0x1000; }
};

void evaluate(const Row& row) {
  uint64_t cfa = 0;
  uint64_t value = 0;
  evaluate_cfa(row, AnyFrame(), cfa);
  for (unsigned column = 0; column < Row::columns; ++column) {
    if (row.has_rule(column)) evaluate_register(row, column, AnyFrame(), cfa, value);
  }
}

bool same_rules(const Row& a, const Row& b) {
  for (unsigned column = 0; column < Row::columns; ++column) {
    if (a.rule(column) != b.rule(column)) return false;
  }
  return a.cfa.kind == b.cfa.kind && a.cfa.base == b.cfa.base && a.cfa.offset == b.cfa.offset &&
         a.return_address_signed == b.return_address_signed;
}

void read_rows(const FrameSection& section, const Fde& fde) {
  unsigned lookups_left = 16;  // each runs the program from its start
  list_rows<Row>(section, fde, [&](uint64_t start, uint64_t end, const Row& listed) {
    require(fde.start <= start && start < end && end <= fde.end, "a row lies within its function");
    if (lookups_left == 0) return;
    --lookups_left;
    Row found;
    if (find_row(section, fde, end - 1, found) != TableError::none) return;
    require(same_rules(listed, found), "a lookup gives the row that a listing gives");
    evaluate(found);
  });
  Row last;
  if (find_row(section, fde, fde.end - 1, last) == TableError::none) evaluate(last);
}

}  // namespace

void fuzz(Input& input) {
  Cursor settings(input.next_part());
  const Region bytes = input.next_part(settings.u64());
  FrameTable table = {{bytes, settings.u8() == 0 ? FrameSection::Format::eh_frame : FrameSection::Format::debug_frame}};
  IndexEntry index[8];  // few, so that some functions are found by a pass
  table.build_index(index);
  FdeReader reader(table.section);
  unsigned lookups_left = 16;
  for (Fde fde; reader.next(fde);) {
    table.section.lsda(fde);
    read_rows(table.section, fde);
    if (Fde found; lookups_left > 0 && table.find_fde(fde.start, found) == TableError::none) {
      require(found.covers(fde.start), "the FDE that is found covers the address");
    }
    if (lookups_left > 0) --lookups_left;
  }

  const Region expression = input.next_part();
  uint64_t value = 0;
  evaluate_expression(expression, AnyFrame(), &bytes.address, value);
  int32_t offset = 0;
  int32_t addend = 0;
  is_load_plus_constant(expression, 7, offset, addend);
}

}  // namespace unspool::fuzz
