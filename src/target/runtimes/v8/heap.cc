#include "target/runtimes/v8/heap.h"

#include <algorithm>
#include <cstring>

#include "support/utf8.h"

namespace unspool::target::v8 {
namespace {

constexpr uint64_t map_type = 12;
constexpr uint64_t array_length = 8;
constexpr uint64_t array_data = 16;

// A string's type is below `first_other_type`, and has these bits.
constexpr uint16_t first_other_type = 128;
constexpr uint16_t form_mask = 7;
constexpr uint16_t narrow_bit = 8;
constexpr uint16_t uncached_bit = 16;
enum Form : uint8_t { sequential = 0, cons = 1, external = 2, sliced = 3, thin = 5 };

constexpr uint64_t string_length = 12;
constexpr uint64_t string_first = 16;   // its characters, or the string that has them
constexpr uint64_t string_second = 24;  // a further string, an offset, or the address of external characters

}  // namespace

std::optional<uint16_t> Heap::type_of_map(uint64_t map) {
  if (!is_object(map)) return std::nullopt;
  if (const auto known = types_.find(map); known != types_.end()) return known->second;
  if (field<uint16_t>(field(map, 0), map_type) != layout_.types.map) return std::nullopt;
  const std::optional<uint16_t> type = memory_->read_value<uint16_t>(map - 1 + map_type);
  if (type && types_.emplace(map, *type).second) count_kept(32);
  return type;
}

uint64_t Heap::element(uint64_t array, uint16_t type, int64_t index) {
  const bool has_it = is(array, type) && index >= 0 && index < small_integer(field(array, array_length));
  return has_it ? field(array, array_data + 8 * index) : 0;
}

std::vector<uint8_t> Heap::copy(uint64_t address, uint64_t size) {
  constexpr uint64_t largest = 16 << 20;
  constexpr uint64_t cheap_to_clear = 64 << 10;
  if (size == 0 || size > largest || (size > cheap_to_clear && !memory_->read_value<uint8_t>(address + size - 1)))
    return {};
  std::vector<uint8_t> bytes(size);
  if (memory_->read(address, bytes).size != size) return {};
  count_kept(size);
  return bytes;
}

std::vector<uint8_t> Heap::byte_array(uint64_t array) {
  if (!is(array, layout_.types.bytes[0]) && !is(array, layout_.types.bytes[1])) return {};
  return copy(array - 1 + array_data, small_integer(field(array, array_length)));
}

bool Heap::read_units(uint64_t address, uint32_t count, bool is_narrow, const TakeUnits& take) const {
  constexpr uint32_t chunk = 32 << 10;
  std::vector<uint8_t> bytes;
  std::vector<char16_t> units;
  for (; count > 0; count -= std::min(count, chunk), address += bytes.size()) {
    units.resize(std::min(count, chunk));
    bytes.resize(units.size() * (is_narrow ? 1 : 2));
    if (memory_->read(address, bytes).size != bytes.size()) return false;
    if (is_narrow) {
      std::ranges::copy(bytes, units.begin());
    } else {
      std::memcpy(units.data(), bytes.data(), bytes.size());
    }
    take(units);
  }
  return true;
}

bool Heap::read_string(uint64_t string, uint32_t limit, const TakeUnits& take) {
  struct Piece {
    uint64_t string;
    uint64_t from;
    uint32_t count;
  };
  const uint32_t most_steps = std::min<uint32_t>(2 * limit, 1 << 16);
  std::vector<Piece> pieces = {{string, 0, std::min(limit, field<uint32_t>(string, string_length))}};
  for (uint32_t step = 0; step < most_steps && !pieces.empty(); ++step) {
    const auto [piece, from, count] = pieces.back();
    pieces.pop_back();
    const uint16_t type = type_of(piece).value_or(first_other_type);
    if (type >= first_other_type || from + count > field<uint32_t>(piece, string_length)) return false;
    const bool is_narrow = (type & narrow_bit) != 0;
    const uint64_t skipped = is_narrow ? from : 2 * from;
    switch (type & form_mask) {
      case sequential:
        if (!read_units(piece - 1 + string_first + skipped, count, is_narrow, take)) return false;
        break;
      case external:
        if ((type & uncached_bit) != 0 || !read_units(field(piece, string_second) + skipped, count, is_narrow, take))
          return false;
        break;
      case thin: pieces.push_back({field(piece, string_first), from, count}); break;
      case sliced:
        pieces.push_back({field(piece, string_first), from + (field(piece, string_second) >> 32), count});
        break;
      case cons: {
        const uint64_t first = field(piece, string_first);
        const uint64_t split = field<uint32_t>(first, string_length);
        const auto in_first = static_cast<uint32_t>(from < split ? std::min<uint64_t>(count, split - from) : 0);
        if (in_first < count)
          pieces.push_back({field(piece, string_second), from + in_first - split, count - in_first});
        if (in_first > 0) pieces.push_back({first, from, in_first});
        break;
      }
      default: return false;
    }
  }
  return pieces.empty();
}

std::optional<std::string> Heap::text(uint64_t string) {
  constexpr uint32_t longest = 1024;
  std::u16string units;
  if (!read_string(string, longest, [&](std::span<const char16_t> more) { units.append(more.data(), more.size()); }))
    return std::nullopt;
  std::string result;
  for (size_t i = 0; i < units.size(); ++i) {
    uint32_t character = units[i];
    if (character >> 10 == 0xd800 >> 10 && i + 1 < units.size() && units[i + 1] >> 10 == 0xdc00 >> 10)
      character = 0x10000 + ((character & 0x3ff) << 10 | (units[++i] & 0x3ff));
    append_utf8(result, character);
  }
  count_kept(result.size());
  return result;
}

}  // namespace unspool::target::v8
