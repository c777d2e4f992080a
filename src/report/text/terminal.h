#pragma once

#include <cstddef>
#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

namespace unspool::report {

enum class Style : char { bold, faint, good, warning, bad };

// What a stream can show. Anything but a terminal has no colour and no right margin.
class Terminal {
 public:
  explicit Terminal(std::FILE* stream);

  size_t columns() const { return columns_; }
  std::string paint(Style style, std::string_view text) const;

 private:
  size_t columns_ = std::string::npos;
  bool coloured_ = false;
};

// These take printable text.
size_t columns_of(std::string_view text);
std::string cut_to(std::string_view text, size_t columns);  // ends in "..." if it was cut
std::vector<std::string> wrap_to(std::string_view text, size_t columns);

// Like cut_to(), but gives up a C++ name's parameters and template arguments first, innermost first, and then its
// scopes.
std::string shorten_name(std::string_view name, size_t columns);

}  // namespace unspool::report
