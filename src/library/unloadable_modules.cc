#include "library/unloadable_modules.h"

#include "library/system.h"

namespace unspool::library {
namespace {

constexpr uint64_t golden_ratio = 0x9e3779b97f4a7c15;
constexpr uint64_t id_bytes = 16;  // that are compared; a shorter id is followed by bytes that are just as constant

// In one word: the first page, the number of pages, and where in the first page the build id is.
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
  uint64_t fingerprint() const {
    const uint64_t id = start() + id_offset();
    return ((word ^ word_at(id)) * golden_ratio + word_at(id + 8)) | 1;
  }
};

}  // namespace

unsigned UnloadableModules::slot_index(const LoadedRange& range, unsigned way) {
  return ((range.start * golden_ratio >> 32) + way) % capacity;
}

bool UnloadableModules::is_registered(const LoadedRange& range) const {
  for (unsigned way = 0; way < ways; ++way) {
    const Slot& slot = slots_[slot_index(range, way)];
    const PackedRange packed = {slot.packed.load(std::memory_order_relaxed)};
    if (packed.word != PackedRange::of(range, packed.id_offset()).word) continue;
    if (slot.fingerprint.load(std::memory_order_acquire) == packed.fingerprint()) return true;
  }
  return false;
}

bool UnloadableModules::register_module(const LoadedRange& range, const ElfImage& image, RuleCache& cache) {
  const Region id = image.build_id();
  if (id.size < 8 || !PackedRange::can_describe(range, id.address - range.start)) return false;
  for (Slot& slot : slots_) {
    PackedRange other = {slot.packed.load(std::memory_order_relaxed)};
    if (other.start() < range.end && range.start < other.end()) slot.packed.compare_exchange_strong(other.word, 0);
  }
  cache.erase(range.start, range.end + 1);  // a return address may lie just past the end
  epoch_.fetch_add(1);

  unsigned way = 0;
  while (way + 1 < ways && slots_[slot_index(range, way)].packed.load(std::memory_order_relaxed) != 0) ++way;
  Slot& slot = slots_[slot_index(range, way)];
  const PackedRange packed = PackedRange::of(range, id.address - range.start);
  slot.fingerprint.store(0);
  slot.packed.store(packed.word);
  slot.fingerprint.store(packed.fingerprint());
  return true;
}

}  // namespace unspool::library
