// An ELF file, also of 32-bit x86: its links to debug files, its symbols and stubs, and the lookup of its unwind rules.

#include "binary/binary.h"
#include "binary/decompress.h"
#include "binary/elf32.h"
#include "binary/elf_file.h"
#include "binary/plt.h"
#include "input.h"

namespace unspool::fuzz {
namespace {

void read_as_debug_file(const binary::ElfFile& file) {
  file.debug_link();
  file.supplement_link();
  if (const Section info = file.debug_section("info"); binary::is_compressed(info)) binary::decompress(info);
  const std::optional<binary::ElfFile> inner = file.has_mini_debug_info() ? file.mini_debug_info() : std::nullopt;
  binary::SymbolTable(nullptr, inner.value_or(file)).find(0x400);
}

void look_up(binary::Binary& binary, const binary::SymbolTable& table, uint64_t address) {
  if (const binary::Symbol* symbol = table.find(address)) touch(table.name_of(*symbol));
  binary.function_start(address);
  Row row;
  binary.find_row(address, row, binary::TablePreference::sframe_first);
  binary.find_row(address, row);
}

void read_as_binary(binary::Binary& binary) {
  binary.has_code();
  binary.why_tables_are_ignored();
  binary::find_export(binary.image(), "choose");
  const binary::SymbolTable table(binary);
  for (const binary::Symbol& stub : binary::find_plt_stubs(binary, table)) touch(stub.name);
  const std::vector<uint64_t> starts = table.starts_of("choose");
  for (const uint64_t start : starts) look_up(binary, table, start);

  // Deriving a row is slow, so there is one address for it, which the padding in the file's header moves.
  uint16_t distance = 0;
  binary.file().bytes().read(EI_PAD, distance);
  const uint64_t address = (starts.empty() ? binary.code_address(0).value_or(0) : starts.front()) + distance;
  look_up(binary, table, address);
  Row row;
  binary.derive_row(address, row);
  binary.require_supported("input");
  binary.require_whole("input");
}

}  // namespace

void fuzz(Input& input) {
  const Region& whole = input.whole();
  std::shared_ptr<const FileBytes> bytes = binary::widen_x86_file(whole);
  if (!bytes) bytes = std::make_shared<FileBytes>(std::vector(whole.data, whole.data + whole.size));
  if (const std::optional<binary::ElfFile> file = binary::ElfFile::of(bytes, {nullptr, "input"}))
    read_as_debug_file(*file);
  binary::Binary binary(bytes, "input");
  read_as_binary(binary);
}

}  // namespace unspool::fuzz
