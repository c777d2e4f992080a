#include "binary/function_symbols.h"

#include <algorithm>

#include "unwind/bytes/cursor.h"

namespace unspool::binary {
namespace {

Region dynamic_table(const ElfImage& image, int64_t tag) {
  uint64_t address = 0;
  return image.find_dynamic(tag, address) ? image.bytes_from(address) : Region{};
}

// Nothing states the number of dynamic symbols, but a hash table covers them all.
uint64_t count_dynamic_symbols(const ElfImage& image) {
  if (Cursor hash(dynamic_table(image, DT_HASH)); !hash.at_end()) {
    hash.skip(4);
    return hash.u32();
  }
  Cursor hash(dynamic_table(image, DT_GNU_HASH));
  const uint32_t buckets = hash.u32();
  const uint32_t first_hashed = hash.u32();
  const uint64_t filter_words = hash.u32();
  hash.skip(4 + 8 * filter_words);
  uint64_t last = 0;
  for (uint32_t i = 0; i < buckets && hash.ok(); ++i) last = std::max<uint64_t>(last, hash.u32());
  if (last < first_hashed) return first_hashed;
  hash.skip(4 * (last - first_hashed));
  while (hash.ok() && (hash.u32() & 1) == 0) ++last;  // the low bit ends a chain
  return last + 1;
}

Region dynamic_symbols(const ElfImage& image) {
  const Region table = dynamic_table(image, DT_SYMTAB);
  return table.from(table.address, count_dynamic_symbols(image) * sizeof(Elf64_Sym));
}

std::optional<Elf64_Sym> find_dynamic_symbol(const ElfImage& image, std::string_view name) {
  const Region strings = dynamic_table(image, DT_STRTAB);
  for (Cursor cursor(dynamic_symbols(image)); cursor.remaining() >= sizeof(Elf64_Sym);) {
    const auto entry = cursor.read<Elf64_Sym>();
    if (string_at(strings, entry.st_name, name.size() + 1) == name) return entry;
  }
  return std::nullopt;
}

// Symbols may share their text, so a small table could stand for endless names. It is read only up to a real one's
// size.
template <class IsInCode>
void add(const Region& entries, const Region& strings, IsInCode is_in_code, std::vector<FunctionSymbol>& symbols) {
  uint64_t letters_left = 32 * (entries.size + strings.size);
  std::string_view file;
  for (Cursor cursor(entries); cursor.remaining() >= sizeof(Elf64_Sym);) {
    const auto entry = cursor.read<Elf64_Sym>();
    const unsigned type = ELF64_ST_TYPE(entry.st_info);
    if (type == STT_FILE) file = string_at(strings, entry.st_name, 256);
    const bool may_be_code = type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE;
    if (!may_be_code || entry.st_shndx == SHN_UNDEF || entry.st_shndx == SHN_ABS) continue;
    const std::string_view name = symbol_name(strings, entry);
    if (name.size() > letters_left) return;
    letters_left -= name.size();
    // Names with a dollar sign mark where code and data begin on AArch64 and RISC-V.
    if (!is_in_code(entry) || name.empty() || name.starts_with('$') || name.starts_with(".L")) continue;
    const unsigned binding = ELF64_ST_BIND(entry.st_info);
    symbols.push_back({.start = entry.st_value,
                       .size = entry.st_size,
                       .name = name,
                       .file = binding == STB_LOCAL ? file : "",
                       .is_local = binding == STB_LOCAL,
                       .is_weak = binding == STB_WEAK,
                       .is_indirect = type == STT_GNU_IFUNC});
  }
}

void add_go_functions(const go::Pclntab& table, std::vector<FunctionSymbol>& symbols) {
  for (uint32_t index = 0; index < table.function_count(); ++index) {
    const std::optional<go::Function> function = table.function(index);
    if (function && !function->name.empty()) {
      symbols.push_back(
          {.start = function->start, .size = function->end - function->start, .name = function->name, .is_go = true});
    }
  }
}

}  // namespace

std::string_view symbol_name(const Region& strings, const Elf64_Sym& symbol) {
  return string_at(strings, symbol.st_name, 64 << 10);
}

std::vector<FunctionSymbol> read_function_symbols(const Binary& binary) {
  const ElfImage& image = binary.image();
  const SectionTable& sections = binary.sections();
  std::vector<FunctionSymbol> symbols;
  Region code;
  const auto is_in_code = [&](const Elf64_Sym& symbol) {
    if (!code.contains(symbol.st_value)) code = image.code_at(symbol.st_value);
    return !code.empty();
  };
  const Section full = sections.find(SHT_SYMTAB);
  add(full.bytes, sections.at(full.header.sh_link).bytes, is_in_code, symbols);
  add(dynamic_symbols(image), dynamic_table(image, DT_STRTAB), is_in_code, symbols);
  if (image.find_segment(PT_DYNAMIC).empty()) {
    const Section exported = sections.find(SHT_DYNSYM);
    add(exported.bytes, sections.at(exported.header.sh_link).bytes, is_in_code, symbols);
  }
  if (const go::Pclntab* table = binary.go_table()) add_go_functions(*table, symbols);
  return symbols;
}

void add_debug_symbols(const SectionTable& sections, std::vector<FunctionSymbol>& symbols) {
  std::vector<bool> is_code(sections.size());
  for (uint64_t i = 0; i < sections.size(); ++i) is_code[i] = (sections.at(i).header.sh_flags & SHF_EXECINSTR) != 0;
  const auto is_in_code = [&](const Elf64_Sym& symbol) {
    return symbol.st_shndx < is_code.size() && is_code[symbol.st_shndx];
  };
  const Section full = sections.find(SHT_SYMTAB);
  add(full.bytes, sections.at(full.header.sh_link).bytes, is_in_code, symbols);
}

std::optional<uint64_t> find_export(const ElfImage& image, std::string_view name) {
  const std::optional<Elf64_Sym> symbol = find_dynamic_symbol(image, name);
  return symbol && symbol->st_shndx != SHN_UNDEF ? std::optional(symbol->st_value) : std::nullopt;
}

uint64_t size_of_export(const ElfImage& image, std::string_view name) {
  return find_dynamic_symbol(image, name).value_or(Elf64_Sym()).st_size;
}

bool imports(const ElfImage& image, std::string_view name) {
  const std::optional<Elf64_Sym> symbol = find_dynamic_symbol(image, name);
  return symbol && symbol->st_shndx == SHN_UNDEF;
}

}  // namespace unspool::binary
