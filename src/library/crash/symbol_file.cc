#include "library/crash/symbol_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>

#include "library/system.h"
#include "unwind/elf/image.h"

namespace unspool::library {
namespace {

bool is_function_at(const Elf64_Sym& symbol, uint64_t address) {
  const unsigned type = ELF64_ST_TYPE(symbol.st_info);
  return address - symbol.st_value < std::max<uint64_t>(symbol.st_size, 1) && address >= symbol.st_value &&
         (type == STT_FUNC || type == STT_GNU_IFUNC) && symbol.st_shndx != SHN_UNDEF && symbol.st_name != 0;
}

int binding_rank(const Elf64_Sym& symbol) {
  const unsigned binding = ELF64_ST_BIND(symbol.st_info);
  return binding == STB_GLOBAL ? 2 : binding == STB_WEAK ? 1 : 0;
}

// The innermost function and, of its aliases, the most public.
bool is_better(const Elf64_Sym& symbol, const Elf64_Sym& other) {
  return symbol.st_value != other.st_value ? symbol.st_value > other.st_value
                                           : binding_rank(symbol) > binding_rank(other);
}

}  // namespace

// Anything may have taken the path, and opening a FIFO would wait.
SymbolFile::SymbolFile(const char* path, Buffer& buffer)
    : file_(system_call(SYS_openat, AT_FDCWD, address_of(path), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)),
      buffer_(buffer) {
  struct stat status = {};
  if (system_call(SYS_fstat, file_, address_of(&status)) == 0 && S_ISREG(status.st_mode)) inode_ = status.st_ino;
}

SymbolFile::~SymbolFile() {
  if (file_ >= 0) system_call(SYS_close, file_);
}

bool SymbolFile::read(uint64_t offset, void* bytes, uint64_t size) const {
  if (memory_ == 0) {
    return inode_ != 0 &&
           system_call(SYS_pread64, file_, address_of(bytes), size, offset) == static_cast<int64_t>(size);
  }
  for (uint64_t page = page_of(offset); page < offset + size; page += page_size) {
    if (!is_readable(memory_ + page)) return false;
  }
  std::memcpy(bytes, memory_at(memory_ + offset, size).data, size);
  return true;
}

bool SymbolFile::read_header(Elf64_Ehdr& header) const {
  return read(0, &header, sizeof header) && std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
         header.e_ident[EI_CLASS] == ELFCLASS64;
}

bool SymbolFile::has_build_id(const Region& id) {
  Elf64_Ehdr header;
  if (!read_header(header)) return false;
  for (unsigned i = 0; i < header.e_phnum; ++i) {
    Elf64_Phdr segment;
    if (!read(header.e_phoff + i * sizeof segment, &segment, sizeof segment)) return false;
    const uint64_t size = std::min<uint64_t>(segment.p_filesz, sizeof buffer_);
    if (segment.p_type != PT_NOTE || !read(segment.p_offset, buffer_, size)) continue;
    const Region found = find_build_id(memory_at(address_of(buffer_), size).moved_to(segment.p_vaddr), segment.p_align);
    if (!found.empty()) return found.size == id.size && std::memcmp(found.data, id.data, id.size) == 0;
  }
  return false;
}

bool SymbolFile::find_function(const Elf64_Shdr& table, uint64_t address, Elf64_Sym& best) {
  constexpr uint64_t capacity = sizeof buffer_ / sizeof best;
  constexpr uint64_t most_symbols = 1 << 26;
  const uint64_t total = table.sh_size / sizeof best;
  if (table.sh_entsize != sizeof best || total > most_symbols) return false;
  bool is_found = false;
  for (uint64_t first = 0; first < total; first += capacity) {
    const uint64_t count = std::min(total - first, capacity);
    if (!read(table.sh_offset + first * sizeof best, buffer_, count * sizeof best)) return false;
    for (uint64_t i = 0; i < count; ++i) {
      if (!is_function_at(buffer_[i], address) || (is_found && !is_better(buffer_[i], best))) continue;
      best = buffer_[i];
      is_found = true;
    }
  }
  return is_found;
}

bool SymbolFile::read_name(const Elf64_Shdr& strings, uint64_t offset, unspool_symbol& symbol) const {
  constexpr char cut_mark[] = "...";
  if (strings.sh_type != SHT_STRTAB || offset >= strings.sh_size) return false;
  const uint64_t size = std::min<uint64_t>(strings.sh_size - offset, sizeof symbol.name);
  if (!read(strings.sh_offset + offset, symbol.name, size)) return false;
  if (std::memchr(symbol.name, '\0', size) != nullptr) return true;
  std::memcpy(symbol.name + sizeof symbol.name - sizeof cut_mark, cut_mark, sizeof cut_mark);
  return size == sizeof symbol.name;
}

bool SymbolFile::find_name(unspool_symbol& symbol) {
  Elf64_Ehdr header;
  if (!read_header(header) || header.e_shentsize != sizeof(Elf64_Shdr)) return false;
  // Backwards, because .symtab comes after .dynsym and has more.
  for (unsigned i = header.e_shnum; i-- > 0;) {
    Elf64_Shdr section;
    Elf64_Sym function = {};
    if (!read(header.e_shoff + i * sizeof section, &section, sizeof section)) break;
    if (section.sh_type != SHT_SYMTAB && section.sh_type != SHT_DYNSYM) continue;
    if (find_function(section, symbol.offset, function) &&
        read(header.e_shoff + section.sh_link * sizeof section, &section, sizeof section) &&
        read_name(section, function.st_name, symbol)) {
      symbol.name_offset = symbol.offset - function.st_value;
      return true;
    }
  }
  symbol.name[0] = '\0';
  return false;
}

}  // namespace unspool::library
