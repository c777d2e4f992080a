#include <fmt/core.h>

#include "audit/check/row_text.h"
#include "audit/tables/dwarf_entries.h"
#include "audit/tables/tables.h"
#include "binary/binary.h"
#include "binary/symbol_table.h"
#include "support/text.h"
#include "unwind/tables/list_rows.h"

namespace unspool::audit {
namespace {

using check::row_text;

class Listing {
 public:
  Listing(const std::string& path, std::optional<uint64_t> address, binary::FileFinder& finder, std::FILE* out)
      : path_(printable(path)),
        binary_(binary::Binary::open(path)),
        symbols_(binary_.get(), finder.find_symbol_file(*binary_)),
        address_(address),
        out_(out) {
    binary_->require_supported(path);
  }

  void print() {
    for (const FrameSection* section : {&binary_->eh_frame(), &binary_->debug_frame()}) {
      const auto print = [&](const Fde& fde) { print_fde(*section, fde); };
      flow::list_fdes(*section, binary_->has_exact_size(*section), print,
                      [&](const std::string& damage) { warn(damage); });
    }
    print_sframe();
    if (binary_->has_unreadable_debug_frame()) warn(unreadable_debug_frame);
    binary_->require_whole(path_);
    if (printed_ == 0) warn(address_ ? fmt::format("no FDE covers {:#x}", *address_) : "it has no unwind tables");
  }

 private:
  void print_fde(const FrameSection& section, const Fde& fde) {
    if (address_ && !fde.covers(*address_)) return;
    const char* section_name = flow::name_of(section);
    print_heading(section_name, fde.offset, {fde.start, fde.end}, fde.cie.signal_frame ? " (signal frame)" : "");
    const TableError error =
        list_rows<WideRow>(section, fde, [&](uint64_t start, uint64_t /*end*/, const WideRow& row) {
          fmt::print(out_, "  {:#x} {}\n", start, row_text(binary_->machine(), row));
        });
    if (error != TableError::none) warn(flow::entry_damage(section_name, fde.offset, error));
  }

  void print_sframe() {
    const flow::SframeFunctions& functions = binary_->sframe_functions();
    const uint64_t section = binary_->sframe().address;
    for (const std::string& damage : functions.damage()) warn("its " + damage);
    for (const flow::FunctionTable::Function& function : functions.functions()) {
      if (address_ && !function.contains(*address_)) continue;
      const SframeTable& table = functions.table_of(function);
      const uint64_t offset = table.entry_address(flow::SframeFunctions::number_of(function)) - section;
      print_sframe_function(table, offset, functions.fields_of(function));
    }
  }

  void print_sframe_function(const SframeTable& table, uint64_t offset, const SframeFunction& function) {
    std::string marks = function.signal_frame ? " (signal frame)" : "";
    if (function.outermost) marks += " (outermost)";
    if (function.repeat_size != 0) marks += fmt::format(" (repeats every {} bytes)", function.repeat_size);
    print_heading(".sframe", offset, {function.start, function.end}, marks);
    Cursor rows(function.rows);
    for (uint32_t i = 0; i < function.row_count; ++i) {
      Row row;
      uint32_t start = 0;
      if (!table.read_row(function, rows, start, row))
        return warn(flow::entry_damage(".sframe", offset, TableError::bad_operand));
      fmt::print(out_, "  {:#x} {}\n", function.start + start, row_text(binary_->machine(), row));
    }
  }

  void print_heading(const char* section_name, uint64_t offset, const flow::AddressRange& code,
                     const std::string& marks) {
    const std::string name = symbols_.name_at(code.start);
    fmt::print(out_, "{}+{:#x} {:#x}..{:#x}{}{}\n", section_name, offset, code.start, code.end, marks,
               name.empty() ? "" : " " + printable(name));
    ++printed_;
  }

  void warn(const std::string& message) const { fmt::print(stderr, "unspool: {}: {}\n", path_, message); }

  std::string path_;
  std::unique_ptr<binary::Binary> binary_;
  binary::SymbolTable symbols_;
  std::optional<uint64_t> address_;
  std::FILE* out_;
  uint64_t printed_ = 0;
};

}  // namespace

void list_tables(const std::string& path, std::optional<uint64_t> address, binary::FileFinder& finder, std::FILE* out) {
  Listing(path, address, finder, out).print();
}

}  // namespace unspool::audit
