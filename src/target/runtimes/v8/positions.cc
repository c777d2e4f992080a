#include "target/runtimes/v8/positions.h"

#include "unwind/bytes/cursor.h"

namespace unspool::target::v8 {
namespace {

Cursor cursor_over(std::span<const uint8_t> bytes) { return Cursor({bytes.data(), bytes.size(), 0}); }

int64_t read_zigzag(Cursor& cursor) {
  const uint64_t bits = cursor.uleb();
  return static_cast<int64_t>(bits >> 1 ^ -(bits & 1));
}

}  // namespace

// Bit 0 marks a position in V8's own source. Both fields are stored plus one.
SourcePosition SourcePosition::unpack(uint64_t bits) {
  return {(bits & 1) != 0 ? -1 : static_cast<int32_t>(bits >> 1 & 0x3fffffff) - 1,
          static_cast<int32_t>(bits >> 31 & 0xffff) - 1};
}

// An entry is two differences. The sign of the first tells statements from expressions.
SourcePosition find_position(std::span<const uint8_t> table, int64_t code_offset) {
  Cursor cursor = cursor_over(table);
  uint64_t bits = 0;
  for (int64_t left = code_offset - entry_offset; !cursor.at_end();) {
    const int64_t step = read_zigzag(cursor);
    const int64_t change = read_zigzag(cursor);
    left -= step < 0 ? ~step : step;
    if (left < 0 || !cursor.ok()) break;
    bits += static_cast<uint64_t>(change);
  }
  return SourcePosition::unpack(bits);
}

// The table has the size of the prologue, and then that of each bytecode's machine code. The first four bytecodes are
// prefixes, which scale the next one's operands by 2 and 4 in turn.
std::optional<int32_t> find_bytecode_offset(std::span<const uint8_t> table, std::span<const uint8_t> bytecode,
                                            std::span<const uint8_t> sizes, uint64_t code_offset) {
  constexpr uint8_t prefixes = 4;
  const size_t count = sizes.size() / 3;
  Cursor cursor = cursor_over(table);
  uint64_t end = cursor.uleb();
  if (code_offset < end) return entry_offset;
  for (size_t at = 0; at < bytecode.size() && !cursor.at_end();) {
    end += cursor.uleb();
    if (code_offset < end) return static_cast<int32_t>(at);
    const size_t scale = bytecode[at] < prefixes ? 1 + bytecode[at++] % 2 : 0;
    if (at == bytecode.size() || bytecode[at] >= count) break;
    at += sizes[scale * count + bytecode[at]];
  }
  return std::nullopt;
}

}  // namespace unspool::target::v8
