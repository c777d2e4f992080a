#include "target/runtimes/jit/registered_code.h"

#include <algorithm>
#include <array>
#include <utility>

#include "binary/function_symbols.h"
#include "unwind/bytes/cursor.h"

namespace unspool::target::jit {

// libgcc_s is stripped, but has so few variables that each can be tried.
Registries Registries::of(const binary::Binary& binary) {
  constexpr std::string_view descriptor = "__jit_debug_descriptor";
  constexpr std::string_view roots[] = {"unseen_objects", "seen_objects", "registered_frames"};
  constexpr uint64_t largest_libgcc_bss = 4096;
  Registries found = {binary::find_export(binary.image(), descriptor).value_or(0)};
  const Section symbols = binary.sections().find(SHT_SYMTAB);
  const Region strings = binary.sections().at(symbols.header.sh_link).bytes;
  for (Cursor cursor(symbols.bytes); cursor.remaining() >= sizeof(Elf64_Sym);) {
    const auto symbol = cursor.read<Elf64_Sym>();
    if (ELF64_ST_TYPE(symbol.st_info) != STT_OBJECT || symbol.st_shndx == SHN_UNDEF) continue;
    const std::string_view name = string_at(strings, symbol.st_name, descriptor.size() + 1);
    if (name == descriptor) found.gdb_descriptor = symbol.st_value;
    if (std::ranges::count(roots, name) > 0 && found.libgcc_roots.size() < std::size(roots))
      found.libgcc_roots.push_back(symbol.st_value);
  }
  const Elf64_Shdr bss = binary.sections().find(".bss").header;
  if (found.libgcc_roots.empty() && bss.sh_size <= largest_libgcc_bss &&
      binary::find_export(binary.image(), "__register_frame_info_bases")) {
    for (uint64_t offset = 0; offset < bss.sh_size; offset += 8) found.libgcc_roots.push_back(bss.sh_addr + offset);
  }
  return found;
}

bool RegistryReader::spend(uint64_t bytes) {
  if (entries_left_ == 0 || bytes > bytes_left_) return false;
  --entries_left_;
  bytes_left_ -= bytes;
  return true;
}

std::vector<uint8_t> RegistryReader::read_bytes(uint64_t address, uint64_t size) {
  std::vector<uint8_t> bytes(spend(size) ? size : 0);
  bytes.resize(memory_.read(address, bytes).size);
  return bytes;
}

void RegistryReader::read_gdb_list(uint64_t descriptor) {
  struct Descriptor {
    uint32_t version;
    uint32_t action;
    uint64_t changed;
    uint64_t first;
  };
  struct Entry {
    uint64_t next;
    uint64_t previous;
    uint64_t file;
    uint64_t size;
  };
  const std::optional<Descriptor> list = memory_.read_value<Descriptor>(descriptor);
  uint64_t previous = 0;
  for (uint64_t address = list && list->version == 1 ? list->first : 0; address != 0 && spend(0);) {
    const std::optional<Entry> entry = memory_.read_value<Entry>(address);
    if (!entry || (previous != 0 && entry->previous != previous)) return;
    const std::vector<uint8_t> file = read_bytes(entry->file, entry->size);
    read_elf_file({file.data(), file.size()});
    previous = std::exchange(address, entry->next);
  }
}

// A relocatable file has been given its sections' addresses, but its own copy of the table may lack its relocations.
void RegistryReader::read_elf_file(const Region& file) {
  Elf64_Ehdr header;
  if (ElfImage::check_header(file, header) != ElfError::none) return;
  const SectionTable sections(file);
  const bool is_relocatable = header.e_type == ET_REL;
  Registration& found = found_.emplace_back();
  const Section table = sections.find(".eh_frame");
  found.eh_frame_address = table.header.sh_addr;
  if (!is_relocatable) {
    found.eh_frame.assign(table.bytes.data, table.bytes.data + table.bytes.size);
  } else if (table.header.sh_addr != 0) {
    found.eh_frame = read_bytes(table.header.sh_addr, table.header.sh_size);
  }

  const Section symbols = sections.find(SHT_SYMTAB);
  const Region strings = sections.at(symbols.header.sh_link).bytes;
  for (Cursor cursor(symbols.bytes); cursor.remaining() >= sizeof(Elf64_Sym);) {
    const auto symbol = cursor.read<Elf64_Sym>();
    if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_size == 0) continue;
    const std::string_view name = binary::symbol_name(strings, symbol);
    if (!spend(name.size())) return;
    const uint64_t base = is_relocatable ? sections.at(symbol.st_shndx).header.sh_addr : 0;
    found.names.push_back({base + symbol.st_value, symbol.st_size, std::string(name)});
  }
}

void RegistryReader::read_libgcc_root(uint64_t root) {
  read_libgcc_node(root, 0);
  for (uint64_t object = root; object != 0;) object = read_libgcc_object(object);
}

// Returns the next of its list, or 0.
uint64_t RegistryReader::read_libgcc_object(uint64_t address) {
  struct Object {
    uint64_t lowest_pc;
    uint64_t text_base;
    uint64_t data_base;
    uint64_t table;  // once it is sorted, an index that starts with this
    uint64_t flags;
    uint64_t next;
  };
  constexpr uint64_t is_sorted = 1;
  constexpr uint64_t has_several_tables = 2;
  const std::optional<Object> object = spend(0) ? memory_.read_value<Object>(address) : std::nullopt;
  if (!object || object->text_base != 0 || object->data_base != 0 || object->table == 0) return 0;
  if ((object->flags & has_several_tables) != 0) return object->next;
  const uint64_t start =
      (object->flags & is_sorted) != 0 ? memory_.read_value<uint64_t>(object->table).value_or(0) : object->table;

  // An entry starts with its length, and a length of 0 ends the table.
  std::array<uint8_t, 4096> buffer;
  StackReader words(memory_, {}, buffer);
  uint64_t end = start;
  for (uint64_t word = 0; end - start < bytes_left_ && words.read(end - 4, word) && word >> 32 != 0;)
    end += 4 + (word >> 32);
  if (end != start) found_.push_back({start, read_bytes(start, end - start)});
  return object->next;
}

void RegistryReader::read_libgcc_node(uint64_t address, int depth) {
  struct Node {
    uint64_t lock;
    uint32_t count;
    uint32_t is_leaf;
    uint64_t words[30];  // a separator and a child each, or a start, a size and an object
  };
  constexpr int deepest = 8;
  const std::optional<Node> node = depth < deepest && spend(0) ? memory_.read_value<Node>(address) : std::nullopt;
  if (!node || node->is_leaf > 1) return;
  const uint64_t width = node->is_leaf != 0 ? 3 : 2;
  if (node->count * width > std::size(node->words)) return;
  for (uint64_t i = 1; i <= node->count; ++i) {
    if (node->is_leaf != 0) {
      read_libgcc_object(node->words[i * width - 1]);
    } else {
      read_libgcc_node(node->words[i * width - 1], depth + 1);
    }
  }
}

}  // namespace unspool::target::jit
