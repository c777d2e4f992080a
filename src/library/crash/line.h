#pragma once

#include <unspool/unspool.h>

#include <cstddef>
#include <cstdint>

namespace unspool::library {

// One line of a report. It has room for all of a symbol.
class Line {
 public:
  // Control characters become '?', so that no name can start a line of its own or address the terminal.
  [[gnu::noinline]] Line& text(const char* letters) {
    for (; *letters != '\0'; ++letters) add(static_cast<uint8_t>(*letters) < ' ' || *letters == 0x7f ? '?' : *letters);
    return *this;
  }

  Line& decimal(uint64_t value) { return number(value, 10, 1); }
  Line& hex(uint64_t value, unsigned least_digits = 1) { return number(value, 16, least_digits); }

  // Ends the line and returns its size. Its bytes stay until the next one is begun.
  size_t finish() {
    const size_t size = size_ + 1;
    bytes_[size_] = '\n';
    size_ = 0;
    return size;
  }

  const char* bytes() const { return bytes_; }

 private:
  void add(char letter) {
    if (size_ + 1 < sizeof bytes_) bytes_[size_++] = letter;
  }

  [[gnu::noinline]] Line& number(uint64_t value, unsigned base, unsigned least_digits) {
    char digits[20];
    unsigned count = 0;
    for (; value != 0 || count < least_digits; value /= base) digits[count++] = "0123456789abcdef"[value % base];
    while (count > 0) add(digits[--count]);
    return *this;
  }

  size_t size_ = 0;
  char bytes_[sizeof(unspool_symbol) + 256];
};

}  // namespace unspool::library
