#include "target/runtimes/python/line_table.h"

#include <algorithm>

namespace unspool::target::python {
namespace {

// Six bits to a byte, the lowest first. The lowest bit of all is the sign.
int64_t signed_varint(std::span<const uint8_t> bytes) {
  constexpr size_t longest = 6;
  int64_t value = 0;
  for (size_t i = 0; i < std::min(bytes.size(), longest); ++i) {
    value |= int64_t{bytes[i] & 63} << 6 * i;
    if ((bytes[i] & 64) == 0) break;
  }
  return (value & 1) != 0 ? -(value >> 1) : value >> 1;
}

}  // namespace

LineTable::LineTable(unsigned minor, uint32_t first_line, std::span<const uint8_t> bytes, bool is_whole) {
  if (minor < 10) {
    read_increments(first_line, bytes, is_whole);
  } else if (minor == 10) {
    read_ranges(first_line, bytes);
  } else {
    const auto starts_entry = [](uint8_t byte) { return byte >= 128; };
    // The last entry of a part may lack its end.
    while (!is_whole && !bytes.empty() && !starts_entry(bytes.back())) bytes = bytes.first(bytes.size() - 1);
    read_locations(first_line, is_whole || bytes.empty() ? bytes : bytes.first(bytes.size() - 1));
  }
  ranges_.shrink_to_fit();
}

uint32_t LineTable::line_at(uint64_t position) const {
  const auto range =
      std::ranges::upper_bound(ranges_, position, {}, [](const Range& one) -> uint64_t { return one.end; });
  return range != ranges_.end() ? range->line : 0;
}

void LineTable::add(uint64_t size, int64_t line) {
  const uint64_t start = ranges_.empty() ? 0 : ranges_.back().end;
  const Range range = {static_cast<uint32_t>(std::min<uint64_t>(start + size, UINT32_MAX)),
                       line > 0 && line <= INT32_MAX ? static_cast<uint32_t>(line) : 0};
  if (!ranges_.empty() && ranges_.back().line == range.line) {
    ranges_.back() = range;
  } else if (size > 0) {
    ranges_.push_back(range);
  }
}

// Pairs: how many bytes have the line so far, and what is then added to it.
void LineTable::read_increments(int64_t line, std::span<const uint8_t> bytes, bool is_whole) {
  for (; bytes.size() >= 2; bytes = bytes.subspan(2)) {
    add(bytes[0], line);
    line += static_cast<int8_t>(bytes[1]);
  }
  if (is_whole) add(UINT32_MAX, line);
}

// Pairs: how many bytes have the next line, and what is added to get it.
void LineTable::read_ranges(int64_t line, std::span<const uint8_t> bytes) {
  constexpr int8_t no_line = -128;
  for (; bytes.size() >= 2; bytes = bytes.subspan(2)) {
    const auto change = static_cast<int8_t>(bytes[1]);
    if (change != no_line) line += change;
    add(bytes[0], change != no_line ? line : 0);
  }
}

// Only an entry's first byte has its top bit set. The next four bits are its form, and the last three its length.
void LineTable::read_locations(int64_t line, std::span<const uint8_t> bytes) {
  constexpr int same_line = 10;  // the two forms after it add 1 and 2
  constexpr int no_columns = 13;
  constexpr int long_form = 14;
  constexpr int no_line = 15;
  for (size_t i = 0; i < bytes.size(); ++i) {
    if (bytes[i] < 128) continue;
    const int form = bytes[i] >> 3 & 15;
    if (form > same_line && form < no_columns) line += form - same_line;
    if (form == no_columns || form == long_form) line += signed_varint(bytes.subspan(i + 1));
    add(uint64_t{2} * ((bytes[i] & 7) + 1), form != no_line ? line : 0);
  }
}

}  // namespace unspool::target::python
