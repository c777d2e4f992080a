#include "library/shim/exports.h"

#include <cstring>

#include "library/live_code.h"

namespace unspool::library {
namespace {

class DynamicSymbols {
 public:
  explicit DynamicSymbols(const ElfImage& image)
      : image_(image), symbols_(table(DT_SYMTAB)), names_(table(DT_STRTAB)) {}

  uint64_t find(const char* name) const {
    const Region hashes = table(DT_GNU_HASH);
    return hashes.empty() ? find_by_pass(name) : find_by_hash(hashes, name);
  }

 private:
  // glibc relocates these entries on most architectures, and musl on none.
  Region table(int64_t tag) const {
    uint64_t address = 0;
    if (!image_.find_dynamic(tag, address)) return {};
    return image_.bytes_from(address < image_.bias() ? address + image_.bias() : address);
  }

  static uint32_t word(const Region& table, uint64_t index) {
    uint32_t value = 0;
    return table.read(table.address + 4 * index, value) ? value : 0;
  }

  uint64_t address_if_named(uint64_t index, const char* name) const {
    Elf64_Sym symbol;
    if (!symbols_.read(symbols_.address + index * sizeof symbol, symbol) || symbol.st_shndx == SHN_UNDEF) return 0;
    const uint64_t size = std::strlen(name) + 1;
    const Region text = names_.from(names_.address + symbol.st_name, size);
    return text.size == size && std::memcmp(text.data, name, size) == 0 ? symbol.st_value + image_.bias() : 0;
  }

  // The header has the numbers of buckets, of unhashed symbols and of filter words. A chain ends with an odd hash.
  uint64_t find_by_hash(const Region& hashes, const char* name) const {
    uint32_t hash = 5381;
    for (const char* letter = name; *letter != 0; ++letter) hash = hash * 33 + static_cast<uint8_t>(*letter);
    const uint64_t bucket_count = word(hashes, 0);
    const uint64_t buckets = 4 + 2 * uint64_t{word(hashes, 2)};
    if (bucket_count == 0) return 0;
    for (uint64_t index = word(hashes, buckets + hash % bucket_count); index != 0; ++index) {
      const uint32_t link = word(hashes, buckets + bucket_count + index - word(hashes, 1));
      if (const uint64_t address = (link ^ hash) < 2 ? address_if_named(index, name) : 0) return address;
      if (link % 2 != 0 || link == 0) break;
    }
    return 0;
  }

  // The older kind of hash table serves only for its count of symbols.
  uint64_t find_by_pass(const char* name) const {
    for (uint64_t index = word(table(DT_HASH), 1); index-- > 0;) {
      if (const uint64_t address = address_if_named(index, name)) return address;
    }
    return 0;
  }

  const ElfImage& image_;
  Region symbols_;
  Region names_;
};

}  // namespace

void* find_export(uint64_t address, const char* name) {
  LiveCode code(UNSPOOL_CACHE_NONE);
  const ElfImage* image = address != 0 ? code.image_at(address) : nullptr;
  // A program that links the shim statically exports the shim's own functions.
  const bool is_other = image != nullptr && image->load_at(reinterpret_cast<uint64_t>(&find_export)).empty();
  return is_other ? reinterpret_cast<void*>(DynamicSymbols(*image).find(name)) : nullptr;
}

}  // namespace unspool::library
