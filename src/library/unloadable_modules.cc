#include "library/unloadable_modules.h"

#include "library/code_caches.h"
#include "library/system.h"

namespace unspool::library {
namespace {

constexpr uint64_t id_bytes = 16;  // that are compared; a shorter id is followed by bytes that are just as constant

// In one word: the first page, the number of pages, and where in the first page the build id is, or 0.
struct PackedRange {
  static constexpr unsigned id_bits = 10;
  static constexpr unsigned size_bits = 18;

  uint64_t word;

  static uint64_t pages(const LoadedRange& range) { return (range.end - range.start + page_size - 1) / page_size; }

  static bool can_describe(const LoadedRange& range, uint64_t id_offset) {
    return range.start >> 48 == 0 && pages(range) >> size_bits == 0 && id_offset % 4 == 0 &&
           id_offset <= page_size - id_bytes;
  }

  static PackedRange of(const LoadedRange& range, uint64_t id_offset) {
    return {(range.start / page_size << size_bits | pages(range)) << id_bits | id_offset / 4};
  }

  uint64_t start() const { return (word >> (id_bits + size_bits)) * page_size; }
  uint64_t end() const { return start() + (word >> id_bits & ((1 << size_bits) - 1)) * page_size; }
  uint64_t id_offset() const { return (word & ((1 << id_bits) - 1)) * 4; }

  // Reads the library's first page.
  uint64_t fingerprint(const LoadedLibrary& library) const {
    if (id_offset() == 0) return (word * golden_ratio + 2 * load_serial(library)) | 1;
    const uint64_t id = start() + id_offset();
    return ((word ^ word_at(id)) * golden_ratio + word_at(id + 8)) | 1;
  }
};

}  // namespace

unsigned UnloadableModules::slot_index(const LoadedRange& range, unsigned way) {
  return ((range.start * golden_ratio >> 32) + way) % capacity;
}

bool UnloadableModules::is_registered(const LoadedLibrary& library) const {
  const LoadedRange& range = library.range;
  for (unsigned way = 0; way < ways; ++way) {
    const Slot& slot = slots_[slot_index(range, way)];
    const PackedRange packed = {slot.packed.load(std::memory_order_relaxed)};
    if (packed.word != PackedRange::of(range, packed.id_offset()).word) continue;
    if (slot.fingerprint.load(std::memory_order_acquire) == packed.fingerprint(library)) return true;
  }
  return false;
}

bool UnloadableModules::register_module(const LoadedLibrary& library, const ElfImage& image) {
  const LoadedRange& range = library.range;
  const Region id = image.build_id();
  const bool has_id = id.size >= 8 && PackedRange::can_describe(range, id.address - range.start);
  if (!has_id && (!PackedRange::can_describe(range, 0) || load_serial(library) == 0)) return false;
  for (Slot& slot : slots_) {
    PackedRange other = {slot.packed.load(std::memory_order_relaxed)};
    if (other.start() < range.end && range.start < other.end()) slot.packed.compare_exchange_strong(other.word, 0);
  }
  code_caches.erase(range.start, range.end);

  unsigned way = 0;
  while (way + 1 < ways && slots_[slot_index(range, way)].packed.load(std::memory_order_relaxed) != 0) ++way;
  Slot& slot = slots_[slot_index(range, way)];
  const PackedRange packed = PackedRange::of(range, has_id ? id.address - range.start : 0);
  slot.fingerprint.store(0);
  slot.packed.store(packed.word);
  slot.fingerprint.store(packed.fingerprint(library));
  return true;
}

}  // namespace unspool::library
