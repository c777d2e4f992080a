#include "target/runtimes/v8/builtins.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "binary/function_symbols.h"
#include "unwind/bytes/cursor.h"

namespace unspool::target::v8 {
namespace {

constexpr std::string_view bytecode_sizes_name = "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE";

template <class Value>
Value value_at(const ElfImage& image, uint64_t address) {
  Value value = 0;
  image.bytes_from(address).read(address, value);
  return value;
}

// What an exported function of x86-64 returns, if it only loads a constant; otherwise 0.
uint64_t result_of(const ElfImage& image, std::string_view function) {
  constexpr int longest = 8;
  constexpr char load_through_rax[] = "\x48\x8b\0";
  constexpr char load_half_through_rax[] = "\x8b\0";
  const Region code = image.bytes_from(binary::find_export(image, function).value_or(UINT64_MAX));
  Cursor cursor(code);
  const auto takes = [&]<size_t Size>(const char(&opcode)[Size]) {
    const bool is_next = code.matches(cursor.address(), opcode);
    if (is_next) cursor.skip(Size - 1);
    return is_next;
  };
  const auto relative = [&] {
    const int64_t distance = cursor.read<int32_t>();
    return cursor.address() + distance;
  };
  uint64_t rax = 0;
  for (int count = 0; count < longest && !takes("\xc3"); ++count) {
    if (takes("\xb8")) {
      rax = cursor.u32();
    } else if (takes("\x48\x8d\x05")) {
      rax = relative();
    } else if (takes("\x48\x8b\x05")) {
      rax = value_at<uint64_t>(image, relative());
    } else if (takes("\x8b\x05")) {
      rax = value_at<uint32_t>(image, relative());
    } else if (takes(load_through_rax)) {
      rax = value_at<uint64_t>(image, rax);
    } else if (takes(load_half_through_rax)) {
      rax = value_at<uint32_t>(image, rax);
    } else if (!takes("\xf3\x0f\x1e\xfa") && !takes("\x55") && !takes("\x48\x89\xe5") && !takes("\x5d")) {
      return 0;
    }
  }
  return rax;
}

std::span<const uint8_t> bytes_of(const ElfImage& image, uint64_t address, uint64_t size) {
  const Region bytes = image.bytes_from(address).from(address, size);
  return {bytes.data, bytes.size};
}

struct BlobAddresses {
  uint64_t code = 0;
  uint64_t code_size = 0;
  uint64_t data = 0;
};

// Up to V8 10 the plain names are those of pointers, and the blobs' own end in "data_".
BlobAddresses find_in_symbol_table(const binary::Binary& binary, EmbeddedBlob& blob) {
  constexpr std::string_view prefix = "v8_Default_embedded_blob_";
  const auto table = binary.sections().find(SHT_SYMTAB);
  const Region names = binary.sections().at(table.header.sh_link).bytes;
  BlobAddresses found;
  for (Cursor cursor(table.bytes); cursor.remaining() >= sizeof(Elf64_Sym);) {
    const auto symbol = cursor.read<Elf64_Sym>();
    std::string_view name = binary::symbol_name(names, symbol);
    if (name == bytecode_sizes_name) blob.bytecode_sizes = bytes_of(binary.image(), symbol.st_value, symbol.st_size);
    if (!name.starts_with(prefix)) continue;
    name.remove_prefix(prefix.size());
    if (name == "code_data_" || (name == "code_" && found.code == 0)) found.code = symbol.st_value;
    if (name == "data_data_" || (name == "data_" && found.data == 0)) found.data = symbol.st_value;
    if (name == "code_size_") found.code_size = value_at<uint32_t>(binary.image(), symbol.st_value);
  }
  return found;
}

}  // namespace

// Distributions strip the symbol table, and Node 24 exports none of this.
EmbeddedBlob EmbeddedBlob::find(const binary::Binary& binary) {
  constexpr uint64_t hashes_size = 24;
  const ElfImage& image = binary.image();
  EmbeddedBlob blob;
  if (const std::optional<uint64_t> sizes = binary::find_export(image, bytecode_sizes_name))
    blob.bytecode_sizes = bytes_of(image, *sizes, binary::size_of_export(image, bytecode_sizes_name));
  BlobAddresses at = {result_of(image, "_ZN2v88internal23DefaultEmbeddedBlobCodeEv"),
                      result_of(image, "_ZN2v88internal27DefaultEmbeddedBlobCodeSizeEv"),
                      result_of(image, "_ZN2v88internal23DefaultEmbeddedBlobDataEv")};
  if (at.code == 0 || at.code_size == 0 || at.data == 0) at = find_in_symbol_table(binary, blob);
  blob.code = image.code_at(at.code).from(at.code, at.code_size);
  blob.table = image.bytes_from(at.data + hashes_size);
  return blob;
}

// At least one byte of padding follows each.
Builtins::Builtins(const EmbeddedBlob& blob, const Layout& layout)
    : indices_((blob.code.size + code_alignment - 1) / code_alignment, UINT16_MAX) {
  const Region code = blob.code.moved_to(0);
  Cursor cursor(blob.table);
  for (uint64_t left = indices_.size(); left > 0;) {
    const uint32_t offset = cursor.u32();
    const uint32_t size = cursor.u32();
    cursor.skip(layout.builtin_entry_size - 8);
    const uint64_t first = offset / code_alignment;
    const uint64_t units = size / code_alignment + 1;
    const auto is_free = [](uint16_t index) { return index == UINT16_MAX; };
    if (!cursor.ok() || offset % code_alignment != 0 || first + units > indices_.size() ||
        builtins_.size() == UINT16_MAX || !std::ranges::all_of(std::span(indices_).subspan(first, units), is_free)) {
      builtins_.clear();
      return;
    }
    std::ranges::fill(std::span(indices_).subspan(first, units), static_cast<uint16_t>(builtins_.size()));
    builtins_.emplace_back(Region{code.data + offset, std::min<uint64_t>(size, code.size - offset), offset});
    left -= units;
  }
}

}  // namespace unspool::target::v8
