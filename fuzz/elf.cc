// An ELF file, also of 32-bit x86: its links to debug files, its symbols and stubs, the lookup of its unwind rules, and
// its DWARF. Also as a .dwp package, as the crash handler reads it, and as a program or script that is about to run.

#include <unistd.h>

#include <cstring>

#include "binary/binary.h"
#include "binary/decompress.h"
#include "binary/dwarf_package.h"
#include "binary/elf32.h"
#include "binary/elf_file.h"
#include "binary/plt.h"
#include "files.h"
#include "input.h"
#include "library/crash/symbol_file.h"
#include "library/system.h"
#include "symbols/source_locations.h"
#include "unwind/bytes/cursor.h"
#include "unwind/elf/program_kind.h"

namespace unspool::fuzz {
namespace {

void read_as_debug_file(const binary::ElfFile& file) {
  file.debug_link();
  file.supplement_link();
  if (const Section info = file.debug_section("info"); binary::is_compressed(info)) binary::decompress(info);
  const std::optional<binary::ElfFile> inner = file.has_mini_debug_info() ? file.mini_debug_info() : std::nullopt;
  binary::SymbolTable(nullptr, inner.value_or(file)).find(0x400);
}

void read_source_locations(const binary::ElfFile& file) {
  binary::FileFinder finder;
  finder.disable_debuginfod();
  const binary::DebugInfo info(file, "input", nullptr, finder);
  const uint64_t start = file.sections().find(".text").header.sh_addr & INT64_MAX;
  std::vector<symbols::SourceQuery> queries;
  for (uint64_t distance = 0; distance < 512; distance += 12) queries.push_back({start + distance});
  profile::Builder builder;
  symbols::SourceChecksums checksums;
  find_source_locations(info, builder.module({}), queries, builder, &checksums);
  for (const symbols::SourceQuery& query : queries) {
    require(query.location == profile::no_id || query.location < builder.profile().locations.size(),
            "an answer is in the profile");
  }
}

void read_as_package(const binary::ElfFile& file) {
  const binary::DwarfPackage package(file);
  Cursor index(file.debug_section("cu_index").bytes);
  index.skip(16);  // the header, which the units' ids follow
  for (int slot = 0; slot < 16; ++slot) {
    if (Descriptor unit = package.extract(index.u64()))
      require(binary::ElfFile::of(FileBytes::load(std::move(unit)), {}).has_value(), "a unit comes as an ELF file");
  }
}

void read_dwarf(const binary::ElfFile& file) try {
  if (!file.debug_section("cu_index").bytes.empty()) read_as_package(file);
  if (file.has_dwarf()) read_source_locations(file);
} catch (const Failure& failure) {
  touch(failure.what());
}

void read_by_path(const std::string& path, uint64_t address) {
  touch(inspect_program(path.c_str()).interpreter.data());
  static library::SymbolFile::Buffer buffer;
  library::SymbolFile file(path.c_str(), buffer);
  constexpr std::array<uint8_t, 20> build_id = {};
  file.has_build_id({build_id.data(), build_id.size()});
  unspool_symbol symbol = {.offset = address};
  if (file.find_name(symbol)) require(symbol.name_offset <= address, "a function starts before its address");
  require(std::memchr(symbol.name, '\0', sizeof symbol.name) != nullptr, "a name ends");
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
  const std::optional<binary::ElfFile> file = binary::ElfFile::of(bytes, {nullptr, "input"});
  read_by_path(path_in_proc(memory_file(text_of(whole))), file ? file->sections().find(".text").header.sh_addr : 0);
  if (file) {
    read_as_debug_file(*file);
    read_dwarf(*file);
  }
  binary::Binary binary(bytes, "input");
  read_as_binary(binary);
}

}  // namespace unspool::fuzz

// For the crash handler's reader, in place of the library's assembly.
extern "C" int64_t unspool_local_syscall(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t, uint64_t,
                                         long number) {
  return syscall(number, a, b, c, d);
}
