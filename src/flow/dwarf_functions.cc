#include <fmt/core.h>

#include "flow/function_table.h"
#include "tables/find_row.h"
#include "tables/list_rows.h"
#include "tables/pointer_encoding.h"

namespace unspool::flow {
namespace {

namespace pe = pointer_encoding;

// The call-site table at the start of a function's exception table, in the layout that C++, C and Rust share.
void read_call_sites(const ElfImage& image, uint64_t lsda, uint64_t function_start, std::vector<CallSite>& sites) {
  Cursor header(image.bytes_from(lsda));
  const uint8_t base_encoding = header.u8();
  const uint64_t pad_base = base_encoding == pe::omitted
                                ? function_start
                                : pe::read_pointer(header, base_encoding, {&image, 0, function_start});
  if (header.u8() != pe::omitted) header.uleb();  // where the types are
  const uint8_t encoding = header.u8();
  for (Cursor table(header.take(header.uleb())); !table.at_end();) {
    const uint64_t start = function_start + pe::read_number(table, encoding);
    const uint64_t end = start + pe::read_number(table, encoding);
    const uint64_t pad = pe::read_number(table, encoding);
    table.uleb();  // the action
    if (table.ok() && pad != 0) sites.push_back({{start, end}, pad_base + pad});
  }
}

class DwarfFunctions final : public FunctionTable {
 public:
  DwarfFunctions(const FrameSection& section, bool size_is_exact)
      : FunctionTable(section.format == FrameSection::Format::eh_frame ? ".eh_frame" : ".debug_frame"),
        section_(section) {
    FdeReader reader(section_);
    for (bool more = true; more;) {
      Fde fde;
      more = reader.next(fde);
      if (const auto [offset, error] = reader.damage(); error != TableError::none && (more || size_is_exact)) {
        damage_.push_back(fmt::format("the entry at {}+{:#x} is damaged: {}", name_, offset, describe(error)));
      }
      if (more && section_.covers_code(fde)) {
        functions_.push_back({{fde.start, fde.end}, fde.offset, functions_.empty() ? 0 : functions_.back().start});
      }
    }
    sort_functions();
  }

  void read_rows(const Function& function, FunctionRows& rows) const override {
    rows.rows.clear();
    rows.call_sites.clear();
    Fde fde;
    rows.error = section_.parse_fde(function.key, fde);
    if (rows.error != TableError::none) return;
    rows.error = list_rows<Row>(
        section_, fde, [&](uint64_t start, uint64_t end, const Row& row) { rows.rows.push_back({{start, end}, row}); });
    if (const uint64_t lsda = section_.lsda(fde)) read_call_sites(*section_.image, lsda, fde.start, rows.call_sites);
  }

  bool read_first_row(const Function& function, Row& row) const override {
    Fde fde;
    return section_.parse_fde(function.key, fde) == TableError::none &&
           find_row(section_, fde, fde.start, row) == TableError::none;
  }

 private:
  FrameSection section_;
};

}  // namespace

std::unique_ptr<FunctionTable> read_dwarf_functions(const FrameSection& section, bool size_is_exact) {
  return std::make_unique<DwarfFunctions>(section, size_is_exact);
}

}  // namespace unspool::flow
