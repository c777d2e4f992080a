#include "binary/flow/function_table.h"

#include <fmt/core.h>

#include "unwind/tables/find_row.h"
#include "unwind/tables/list_rows.h"
#include "unwind/tables/pointer_encoding.h"

namespace unspool::flow {
namespace {

namespace pe = pointer_encoding;

// The call-site table at the start of a function's exception table, in the layout that C++, C and Rust share.
void read_call_sites(const ElfImage& image, uint64_t lsda, uint64_t function_start, FunctionRows& rows) {
  Cursor header(image.bytes_from(lsda));
  const uint8_t base_encoding = header.u8();
  const uint64_t pad_base = base_encoding == pe::omitted
                                ? function_start
                                : pe::read_pointer(header, base_encoding, {&image, 0, function_start});
  if (header.u8() != pe::omitted) header.uleb();  // where the types are
  const uint8_t encoding = header.u8();
  Cursor table(header.take(header.uleb()));
  rows.bytes_read += table.remaining();
  while (!table.at_end()) {
    const uint64_t start = function_start + pe::read_number(table, encoding);
    const uint64_t end = start + pe::read_number(table, encoding);
    const uint64_t pad = pe::read_number(table, encoding);
    table.uleb();  // the action
    if (table.ok() && pad != 0) rows.call_sites.push_back({{start, end}, pad_base + pad});
  }
}

class DwarfFunctions final : public FunctionTable {
 public:
  DwarfFunctions(const FrameSection& section, bool size_is_exact) : FunctionTable(name_of(section)), section_(section) {
    const auto add = [&](const Fde& fde) {
      if (!section_.covers_code(fde)) return;
      functions_.push_back({{fde.start, fde.end}, fde.offset, functions_.empty() ? 0 : functions_.back().start});
    };
    list_fdes(section_, size_is_exact, add, [&](const std::string& damage) { damage_.push_back(damage); });
    sort_functions();
  }

  void read_rows(const Function& function, FunctionRows& rows) const override {
    rows = {};
    Fde fde;
    rows.error = section_.parse_fde(function.key, fde);
    if (rows.error != TableError::none) return;
    rows.bytes_read = fde.program.size;
    rows.error = list_rows<Row>(
        section_, fde, [&](uint64_t start, uint64_t end, const Row& row) { rows.rows.push_back({{start, end}, row}); });
    if (const uint64_t lsda = section_.lsda(fde)) read_call_sites(*section_.image, lsda, fde.start, rows);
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

const char* name_of(const FrameSection& section) {
  return section.format == FrameSection::Format::eh_frame ? ".eh_frame" : ".debug_frame";
}

std::string entry_damage(const char* table, uint64_t offset, TableError error) {
  return fmt::format("the entry at {}+{:#x} is damaged: {}", table, offset, describe(error));
}

void list_fdes(const FrameSection& section, bool size_is_exact, const std::function<void(const Fde&)>& visit,
               const std::function<void(const std::string&)>& report) {
  FdeReader reader(section);
  uint64_t listed_bytes = 0;  // a search after damage can find an entry inside another
  while (true) {
    Fde fde;
    const bool found = reader.next(fde);
    if (const auto [offset, error] = reader.damage(); error != TableError::none && (found || size_is_exact)) {
      report(entry_damage(name_of(section), offset, error));
    }
    if (!found) return;
    listed_bytes += fde.program.size;
    if (listed_bytes > max_sharing * section.bytes.size) {
      return report(fmt::format("the entries from {}+{:#x} on are ignored: too many lie inside one another",
                                name_of(section), fde.offset));
    }
    visit(fde);
  }
}

std::unique_ptr<FunctionTable> read_dwarf_functions(const FrameSection& section, bool size_is_exact) {
  return std::make_unique<DwarfFunctions>(section, size_is_exact);
}

}  // namespace unspool::flow
