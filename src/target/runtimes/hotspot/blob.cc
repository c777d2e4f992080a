#include "target/runtimes/hotspot/blob.h"

#include <algorithm>

#include "target/runtimes/hotspot/reading.h"

namespace unspool::target::hotspot {
namespace {

using Kind = Blob::Kind;

// A copy of the HeapBlock and the start of the blob that follows it.
class Header {
 public:
  Header(const Layout& layout, Memory& memory, uint64_t address) : layout_(layout), address_(address) {
    const uint64_t size = std::min<uint64_t>(layout.block.bytes + layout.nmethod.bytes, buffer_.size());
    bytes_ = memory.read(address - layout.block.bytes, std::span(buffer_).first(size));
  }

  bool empty() const { return bytes_.empty(); }

  template <class Value = uint64_t>
  Value at(uint64_t offset) const {
    return field<Value>(bytes_, address_ + offset);
  }

  // From a field that has an offset from the blob's start.
  uint64_t relative(uint64_t offset) const { return address_ + at<uint32_t>(offset); }

  // From a field that has such an offset in a compact blob, and otherwise a pointer.
  uint64_t pointer(uint64_t offset) const { return layout_.has_compact_blobs() ? relative(offset) : at(offset); }

  Blob::Identity identity(bool is_method) const {
    if (field<uint8_t>(bytes_, bytes_.address + layout_.block.used) != 1) return {};
    return {at(layout_.blob.name), at<uint32_t>(layout_.blob.size),
            is_method ? at<uint32_t>(layout_.nmethod.compile_id) : 0};
  }

 private:
  const Layout& layout_;
  uint64_t address_;
  std::array<uint8_t, 512> buffer_;
  Region bytes_;
};

Kind kind_of(std::string_view name) {
  if (name == "nmethod") return Kind::compiled;
  if (name == "native nmethod") return Kind::native_wrapper;
  if (name == "Interpreter") return Kind::interpreter;
  if (name == "I2C/C2I adapters" || name == "MethodHandles adapters") return Kind::adapter;
  if (name == "vtable chunks" || name == "InlineCacheBuffer" || name == "native signature handlers")
    return Kind::frameless;
  return name.starts_with("StubRoutines") && name.find("continuation") != std::string_view::npos ? Kind::continuation
                                                                                                 : Kind::stub;
}

ScopeTables find_scope_tables(const Layout& layout, const Header& header) {
  const auto between = [](uint64_t start, uint64_t end) { return AddressRange{start, end - start}; };
  const auto& nmethod = layout.nmethod;
  if (!layout.has_compact_blobs()) {
    const uint64_t scopes = header.at(nmethod.scopes);
    const uint64_t descriptors = header.relative(nmethod.descriptors);
    return {between(descriptors, header.relative(nmethod.dependencies)), between(scopes, descriptors),
            between(header.relative(nmethod.metadata), scopes)};
  }
  const auto fixed = [&](uint64_t offset) { return header.at(nmethod.immutable_data) + header.at<uint32_t>(offset); };
  const auto changing = [&](uint64_t offset) {
    return header.at(layout.blob.mutable_data) + header.at<uint32_t>(offset);
  };
  return {between(fixed(nmethod.descriptors), fixed(nmethod.scopes)),
          between(fixed(nmethod.scopes), fixed(nmethod.immutable_data_size)),
          between(changing(layout.blob.relocation_size), changing(layout.blob.mutable_data_size))};
}

}  // namespace

std::optional<Blob::Identity> Blob::identity_now(const Layout& layout, Memory& memory) const {
  const Header header(layout, memory, address);
  return header.empty() ? std::nullopt : std::optional(header.identity(is_method()));
}

std::optional<Blob> read_blob(const Layout& layout, Memory& memory, uint64_t address) {
  constexpr uint64_t largest_frame = 1 << 20;
  const Header header(layout, memory, address);
  Blob blob;
  blob.address = address;
  blob.name = read_c_string(memory, header.at(layout.blob.name));
  blob.kind = kind_of(blob.name);
  blob.identity = header.identity(blob.is_method());
  const uint64_t begin = header.pointer(layout.blob.code_begin);
  const uint64_t end = header.pointer(layout.blob.code_end);
  if (blob.name.empty() || begin <= address || end <= begin || end - address > blob.identity.size) return std::nullopt;
  blob.code = {begin, end - begin};
  blob.frame_size = uint64_t{8} * std::max(header.at<int32_t>(layout.blob.frame_size), 0);
  if (blob.frame_size > largest_frame) return std::nullopt;
  const int32_t complete = layout.has_compact_blobs() ? header.at<int16_t>(layout.blob.frame_complete)
                                                      : header.at<int32_t>(layout.blob.frame_complete);
  blob.frame_complete = complete >= 0 ? begin + complete : 0;
  if (blob.is_method()) blob.method = header.at(layout.nmethod.method);
  if (blob.kind != Kind::compiled) return blob;

  blob.stubs = header.relative(layout.nmethod.stubs);
  blob.deopt_handlers = {header.pointer(layout.nmethod.deopt_handler), header.pointer(layout.nmethod.deopt_mh_handler)};
  blob.original_pc_offset = header.at<uint32_t>(layout.nmethod.original_pc);
  blob.scopes = Scopes(layout, memory, find_scope_tables(layout, header));
  return blob;
}

}  // namespace unspool::target::hotspot
