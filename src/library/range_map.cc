#include "library/range_map.h"

#include <bit>

#include "library/system.h"

namespace unspool::library {
namespace {

constexpr unsigned longest_probe = 16;

// Each table is four times as large as the one before, and has room after its end for the longest probe.
unsigned index_bits(unsigned level) { return 8 + 2 * level; }
uint64_t table_size(unsigned level) {
  return ((uint64_t{1} << index_bits(level)) + longest_probe) * sizeof(RangeMap::Slot);
}

uint64_t first_index(unsigned level, unsigned size_class, uint64_t unit) {
  const uint64_t mixed = (unit * 64 + size_class) * golden_ratio;
  return (mixed ^ mixed >> 32) * golden_ratio >> (64 - index_bits(level));
}

}  // namespace

bool RangeMap::Slot::fill(const Entry& entry) {
  uint64_t version = version_.load(std::memory_order_relaxed);
  if (version % phases != free || !version_.compare_exchange_strong(version, version + claimed)) return false;
  start_.store(entry.start, std::memory_order_release);
  end_.store(entry.end, std::memory_order_release);
  data_[0].store(entry.data[0], std::memory_order_release);
  data_[1].store(entry.data[1], std::memory_order_release);
  version_.store(version + full, std::memory_order_release);
  return true;
}

void RangeMap::Slot::release() {
  uint64_t version = version_.load(std::memory_order_relaxed);
  if (version % phases == full) version_.compare_exchange_strong(version, version + 1);
}

RangeMap::Slot* RangeMap::table_at(unsigned level) {
  Slot* table = tables_[level].load(std::memory_order_acquire);
  if (table != nullptr) return table;
  auto* const fresh = static_cast<Slot*>(map_zeros(table_size(level)));
  if (fresh == nullptr || tables_[level].compare_exchange_strong(table, fresh)) return fresh;
  system_call(SYS_munmap, address_of(fresh), table_size(level));
  return table;
}

bool RangeMap::insert(const Entry& entry) {
  const auto size_class = static_cast<unsigned>(std::bit_width(entry.end - entry.start - 1));
  size_classes_.fetch_or(uint64_t{1} << size_class);
  for (unsigned level = 0; level < table_count; ++level) {
    Slot* const table = table_at(level);
    if (table == nullptr) break;
    Slot* const first = table + first_index(level, size_class, entry.start >> size_class);
    for (Slot* slot = first; slot != first + longest_probe; ++slot) {
      if (slot->fill(entry)) return true;
    }
  }
  return false;
}

// From the largest table down, because that holds the most.
RangeMap::Slot* RangeMap::search(uint64_t address, bool is_start, Entry& entry) const {
  for (unsigned level = table_count; level-- > 0;) {
    Slot* const table = tables_[level].load(std::memory_order_acquire);
    if (table == nullptr) continue;
    for (uint64_t rest = size_classes_.load(std::memory_order_relaxed); rest != 0; rest &= rest - 1) {
      const unsigned size_class = std::countr_zero(rest);
      for (uint64_t back = 0; back < 2; ++back) {
        Slot* const first = table + first_index(level, size_class, (address >> size_class) - back);
        for (Slot* slot = first; slot != first + longest_probe; ++slot) {
          if (slot->version_.load(std::memory_order_relaxed) == 0) break;
          if (slot->read(address, entry) && (!is_start || entry.start == address)) return slot;
        }
      }
    }
  }
  return nullptr;
}

}  // namespace unspool::library
