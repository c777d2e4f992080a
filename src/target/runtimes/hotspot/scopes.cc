#include "target/runtimes/hotspot/scopes.h"

#include <algorithm>

#include "target/runtimes/hotspot/reading.h"

namespace unspool::target::hotspot {

Scopes::Scopes(const Layout& layout, Memory& memory, const ScopeTables& tables)
    : version_(layout.version),
      stream_(read_bytes(memory, tables.scopes.start, tables.scopes.size)),
      metadata_(read_bytes(memory, tables.metadata.start, tables.metadata.size)) {
  const std::vector<uint8_t> copy = read_bytes(memory, tables.descriptors.start, tables.descriptors.size);
  const Region bytes = region_of(copy);
  const uint64_t stride = std::max<uint64_t>(layout.descriptor.bytes, sizeof(Descriptor));
  for (uint64_t at = 0; bytes.contains(at, stride); at += stride) {
    const Descriptor descriptor = {field<uint32_t>(bytes, at + layout.descriptor.pc),
                                   field<uint32_t>(bytes, at + layout.descriptor.scope)};
    // The sentinels at both ends have no scope.
    if (descriptor.scope != 0 && (descriptors_.empty() || descriptors_.back().code_offset < descriptor.code_offset))
      descriptors_.push_back(descriptor);
  }
}

const Scopes::Descriptor* Scopes::first_from(uint64_t code_offset) const {
  const auto found = std::ranges::lower_bound(descriptors_, code_offset, {}, &Descriptor::code_offset);
  return found != descriptors_.end() ? &*found : nullptr;
}

// A scope starts with its caller's scope, its method's place in the metadata plus one, and its bytecode index plus one.
// The index is -1 on entry to a synchronized method.
std::vector<Scopes::Call> Scopes::calls_of(const Descriptor& descriptor) const {
  constexpr size_t deepest = 256;
  std::vector<Call> calls;
  for (uint32_t scope = descriptor.scope; scope != 0;) {
    Cursor cursor(region_of(stream_).from(scope));
    scope = read_unsigned5(cursor, version_);
    const uint64_t method = field(region_of(metadata_), 8 * (uint64_t{read_unsigned5(cursor, version_)} - 1));
    calls.push_back({method, std::max(read_unsigned5(cursor, version_), 1U) - 1});
    if (!cursor.ok() || method == 0 || calls.size() > deepest) return {};
  }
  return calls;
}

}  // namespace unspool::target::hotspot
