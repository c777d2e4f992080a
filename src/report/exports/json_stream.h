#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>

#include "report/output.h"

namespace unspool::report {

// Writes JSON piece by piece, for documents too large to hold. The caller supplies the punctuation of objects.
class JsonStream {
 public:
  struct Id {
    uint32_t value = 0;  // null if UINT32_MAX
  };
  struct Milliseconds {
    uint64_t ns = 0;
  };

  explicit JsonStream(std::FILE* out) : out_(out) {}
  JsonStream(const JsonStream&) = delete;
  JsonStream& operator=(const JsonStream&) = delete;
  ~JsonStream() { put(out_, buffer_); }

  JsonStream& operator<<(std::string_view json) {
    buffer_ += json;
    if (buffer_.size() >= 1 << 16) {
      put(out_, buffer_);
      buffer_.clear();
    }
    return *this;
  }

  JsonStream& operator<<(uint64_t number) {
    const fmt::format_int digits(number);
    return *this << std::string_view(digits.data(), digits.size());
  }

  JsonStream& operator<<(Id id) { return id.value == UINT32_MAX ? *this << "null" : *this << id.value; }

  JsonStream& operator<<(Milliseconds time) {
    const fmt::format_int padded(1'000'000 + time.ns % 1'000'000);
    const std::string_view fraction(padded.data() + 1, time.ns % 1000 == 0 ? 3 : 6);
    return *this << time.ns / 1'000'000 << "." << fraction;
  }

  // "name":[value_of(row),…]
  template <class Rows, class ValueOf>
  JsonStream& array(std::string_view name, const Rows& rows, ValueOf value_of) {
    *this << "\"" << name << "\":[";
    bool is_first = true;
    for (const auto& row : rows) {
      if (!is_first) buffer_ += ',';
      is_first = false;
      *this << value_of(row);
    }
    return *this << "]";
  }

 private:
  std::FILE* out_;
  std::string buffer_;
};

}  // namespace unspool::report
