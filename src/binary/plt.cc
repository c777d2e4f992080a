#include "binary/plt.h"

#include <algorithm>
#include <unordered_map>

#include "unwind/arch/architectures.h"
#include "unwind/bytes/cursor.h"

namespace unspool::binary {
namespace {

using SlotNames = std::unordered_map<uint64_t, std::string_view>;

bool is_plt(const Section& section) { return section.name.starts_with(".plt") || section.name == ".iplt"; }

// Each stub is a run of instructions that ends in a jump through its slot. For lazy binding, x86-64 has another run
// straight after it, which jumps to the section's start.
template <class Arch>
void add_stubs(const Region& code, std::vector<std::pair<Symbol, uint64_t>>& stubs_and_slots) {
  constexpr uint64_t longest_lazy_part = 10;
  uint64_t start = code.address;
  bool follows_stub = false;
  Instruction instruction;
  for (uint64_t at = start; Arch::decode(code, at, instruction);) {
    at += instruction.length;
    if (instruction.flow == Flow::next) continue;
    if (instruction.flow == Flow::jump_through_slot)
      stubs_and_slots.push_back({{start, at - start}, instruction.target});
    if (instruction.flow == Flow::jump && follows_stub && at - start <= longest_lazy_part) {
      stubs_and_slots.back().first.size += at - start;
    }
    follows_stub = instruction.flow == Flow::jump_through_slot;
    start = at;
  }
}

// A relocation without a symbol is for an IFUNC of the binary's own, and gives its resolver.
void name_slots(const SectionTable& sections, const SymbolTable& own, SlotNames& names) {
  for (uint64_t i = 1; i < sections.size(); ++i) {
    const Section relocations = sections.at(i);
    if (relocations.header.sh_type != SHT_RELA) continue;
    const Section symbols = sections.at(relocations.header.sh_link);
    const Region strings = sections.at(symbols.header.sh_link).bytes;
    for (Cursor cursor(relocations.bytes); cursor.remaining() >= sizeof(Elf64_Rela);) {
      const auto relocation = cursor.read<Elf64_Rela>();
      const auto slot = names.find(relocation.r_offset);
      if (slot == names.end()) continue;
      Elf64_Sym symbol = {};
      if (const uint64_t index = ELF64_R_SYM(relocation.r_info); index != 0) {
        symbols.bytes.read(symbols.bytes.address + index * sizeof symbol, symbol);
        slot->second = symbol_name(strings, symbol);
      } else if (const Symbol* resolver = own.find(relocation.r_addend)) {
        slot->second = resolver->name;
      }
    }
  }
}

}  // namespace

std::vector<Symbol> find_plt_stubs(const Binary& binary, const SymbolTable& symbols) {
  const SectionTable& sections = binary.sections();
  std::vector<std::pair<Symbol, uint64_t>> stubs_and_slots;
  for (uint64_t i = 1; i < sections.size(); ++i) {
    if (const Section section = sections.at(i); is_plt(section)) {
      visit_architecture(binary.machine(), [&]<class Arch>(Arch) { add_stubs<Arch>(section.bytes, stubs_and_slots); });
    }
  }
  SlotNames names;
  for (const auto& [stub, slot] : stubs_and_slots) names[slot];
  name_slots(sections, symbols, names);
  std::vector<Symbol> stubs;
  for (const auto& [stub, slot] : stubs_and_slots) {
    if (!names[slot].empty()) stubs.push_back({stub.start, stub.size, names[slot]});
  }
  std::ranges::sort(stubs, {}, &Symbol::start);
  return stubs;
}

}  // namespace unspool::binary
