#include "support/text.h"

#include <fmt/format.h>

#include <array>
#include <bit>
#include <charconv>
#include <cstdint>

namespace unspool {
namespace {

// The length of the well-formed, printable character that starts `text`, or 0.
size_t printable_length(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  const size_t length = std::countl_one(lead);
  if (length < 2 || length > 4 || length > text.size()) return 0;
  uint32_t code = lead & (0x7f >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    code = code << 6 | (next & 0x3f);
  }
  constexpr std::array<uint32_t, 5> smallest = {0, 0, 0xa0, 0x800, 0x10000};  // 0x80 to 0x9f are controls too
  const bool surrogate = code >= 0xd800 && code < 0xe000;
  return code >= smallest[length] && code <= 0x10ffff && !surrogate ? length : 0;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    if (const size_t length = printable_length(text)) {
      result.append(text.substr(0, length));
      text.remove_prefix(length);
    } else {
      result.append(fmt::format("\\x{:02x}", static_cast<uint8_t>(text[0])));
      text.remove_prefix(1);
    }
  }
  return result;
}

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view head = text.substr(0, text.find(separator));
  text.remove_prefix(head.size() < text.size() ? head.size() + 1 : head.size());
  return head;
}

uint64_t take_number(std::string_view& text, int base) {
  uint64_t number = 0;
  const size_t digits = std::from_chars(text.begin(), text.end(), number, base).ptr - text.begin();
  text.remove_prefix(digits < text.size() ? digits + 1 : digits);
  return number;
}

std::string to_hex(std::span<const uint8_t> bytes) { return fmt::format("{:02x}", fmt::join(bytes, "")); }

}  // namespace unspool
