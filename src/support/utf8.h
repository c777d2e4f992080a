#pragma once

#include <cstdint>
#include <string>

namespace unspool {

// A surrogate, or a value that is no character, becomes U+FFFD.
inline void append_utf8(std::string& text, uint32_t character) {
  if (character > 0x10ffff || (character >= 0xd800 && character < 0xe000)) character = 0xfffd;
  const int following = character < 0x80 ? 0 : (character < 0x800 ? 1 : (character < 0x10000 ? 2 : 3));
  const uint32_t lead = following == 0 ? 0 : 0xff80U >> following;
  text += static_cast<char>(lead | character >> 6 * following);
  for (int i = following - 1; i >= 0; --i) text += static_cast<char>(0x80 | (character >> 6 * i & 0x3f));
}

}  // namespace unspool
