#include "symbols/symbol_table.h"

#include <algorithm>
#include <tuple>

#include "base/cursor.h"

namespace unspool::symbols {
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

// Less is better: malloc rather than __libc_malloc.
auto preference(const Symbol& symbol) {
  return std::tuple(symbol.size == 0, symbol.is_local, symbol.name.find_first_not_of('_'), symbol.name.size(),
                    symbol.name);
}

}  // namespace

SymbolTable::SymbolTable(process::Binary& binary) : binary_(binary) {
  const Section full = binary.sections().find(SHT_SYMTAB);
  add(full.bytes, binary.sections().at(full.header.sh_link).bytes);
  const Region dynamic = dynamic_table(binary.image(), DT_SYMTAB);
  add(dynamic.from(dynamic.address, count_dynamic_symbols(binary.image()) * sizeof(Elf64_Sym)),
      dynamic_table(binary.image(), DT_STRTAB));
  std::ranges::sort(symbols_, [](const Symbol& left, const Symbol& right) {
    return left.start != right.start ? left.start < right.start : preference(left) < preference(right);
  });
  const auto aliases = std::ranges::unique(symbols_, {}, &Symbol::start);
  symbols_.erase(aliases.begin(), aliases.end());
}

void SymbolTable::add(const Region& entries, const Region& strings) {
  Region code;
  for (Cursor cursor(entries); cursor.remaining() >= sizeof(Elf64_Sym);) {
    const auto entry = cursor.read<Elf64_Sym>();
    const unsigned type = ELF64_ST_TYPE(entry.st_info);
    const bool may_be_code = type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE;
    if (!may_be_code || entry.st_shndx == SHN_UNDEF || entry.st_shndx == SHN_ABS) continue;
    if (!code.contains(entry.st_value)) code = binary_.image().code_at(entry.st_value);
    const std::string_view name = string_at(strings, entry.st_name);
    // Names with a dollar sign mark where code and data begin on AArch64 and RISC-V.
    if (code.empty() || name.empty() || name.starts_with('$') || name.starts_with(".L")) continue;
    symbols_.push_back({entry.st_value, entry.st_size, name, ELF64_ST_BIND(entry.st_info) == STB_LOCAL});
  }
}

const Symbol* SymbolTable::find(uint64_t address) const {
  const auto after = std::ranges::upper_bound(symbols_, address, {}, &Symbol::start);
  if (after == symbols_.begin()) return nullptr;
  // Labels and inner entry points may stand between a function's symbol and the address.
  constexpr ptrdiff_t max_inner_symbols = 64;
  for (auto symbol = after; symbol != symbols_.begin() && after - symbol < max_inner_symbols;) {
    --symbol;
    if (address - symbol->start < symbol->size) return &*symbol;
  }
  const Symbol& nearest = after[-1];
  if (nearest.size != 0) return nullptr;
  if (const std::optional<Fde> fde = binary_.find_fde(address)) return fde->start <= nearest.start ? &nearest : nullptr;
  // With no size and no FDE, it reaches to the end of its section, if the table is one that lists every function.
  const SectionTable& sections = binary_.sections();
  if (sections.find(SHT_SYMTAB).bytes.empty()) return nullptr;
  for (uint64_t i = 0; i < sections.size(); ++i) {
    const Section section = sections.at(i);
    if ((section.header.sh_flags & SHF_EXECINSTR) != 0 && section.bytes.contains(address)) {
      return section.bytes.contains(nearest.start) ? &nearest : nullptr;
    }
  }
  return nullptr;
}

}  // namespace unspool::symbols
