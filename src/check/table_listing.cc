#include "check/table_listing.h"

#include <fmt/core.h>

#include "check/row_text.h"
#include "process/binary.h"
#include "support/text.h"
#include "symbols/demangle.h"
#include "symbols/symbol_table.h"
#include "tables/list_rows.h"

namespace unspool::check {
namespace {

class Listing {
 public:
  Listing(const std::string& path, std::optional<uint64_t> address, std::FILE* out)
      : path_(printable(path)), binary_(process::Binary::open(path)), symbols_(*binary_), address_(address), out_(out) {
    binary_->require_supported(path);
  }

  void print() {
    print_section(".eh_frame", binary_->eh_frame(), !binary_->sections().find(".eh_frame").bytes.empty());
    print_section(".debug_frame", binary_->debug_frame(), true);
    if (binary_->has_unreadable_debug_frame()) warn("its .debug_frame cannot be decompressed");
    binary_->require_whole(path_);
    if (printed_ == 0) warn(address_ ? fmt::format("no FDE covers {:#x}", *address_) : "it has no unwind tables");
  }

 private:
  void print_section(const char* name, const FrameSection& section, bool size_is_exact) {
    FdeReader reader(section);
    for (bool more = true; more;) {
      Fde fde;
      more = reader.next(fde);
      if (reader.damage().error != TableError::none && (more || size_is_exact)) {
        warn_of_entry(name, reader.damage().offset, reader.damage().error);
      }
      if (more && (!address_ || fde.covers(*address_))) print_fde(name, section, fde);
    }
  }

  void print_fde(const char* section_name, const FrameSection& section, const Fde& fde) {
    const symbols::Symbol* symbol = symbols_.find(fde.start);
    fmt::print(out_, "{}+{:#x} {:#x}..{:#x}{}{}\n", section_name, fde.offset, fde.start, fde.end,
               fde.cie.signal_frame ? " (signal frame)" : "",
               symbol != nullptr ? " " + printable(symbols::readable_name(symbol->name)) : "");
    const TableError error =
        list_rows<WideRow>(section, fde, [&](uint64_t start, uint64_t /*end*/, const WideRow& row) {
          fmt::print(out_, "  {:#x} {}\n", start, row_text(binary_->machine(), row));
        });
    if (error != TableError::none) warn_of_entry(section_name, fde.offset, error);
    ++printed_;
  }

  void warn_of_entry(const char* section_name, uint64_t offset, TableError error) const {
    warn(fmt::format("the entry at {}+{:#x} is damaged: {}", section_name, offset, describe(error)));
  }

  void warn(const std::string& message) const { fmt::print(stderr, "unspool: {}: {}\n", path_, message); }

  std::string path_;
  std::unique_ptr<process::Binary> binary_;
  symbols::SymbolTable symbols_;
  std::optional<uint64_t> address_;
  std::FILE* out_;
  uint64_t printed_ = 0;
};

}  // namespace

void list_tables(const std::string& path, std::optional<uint64_t> address, std::FILE* out) {
  Listing(path, address, out).print();
}

}  // namespace unspool::check
