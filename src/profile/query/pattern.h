#pragma once

#include <regex.h>

#include <string>
#include <string_view>

namespace unspool::profile {

// A POSIX extended regular expression from the user.
class Pattern {
 public:
  // Throws a Failure that names `flag` if the expression is malformed, or too costly to match.
  Pattern(std::string_view flag, const std::string& expression);
  Pattern(const Pattern&) = delete;
  Pattern& operator=(const Pattern&) = delete;
  ~Pattern() { regfree(&compiled_); }

  bool occurs_in(const std::string& text) const { return regexec(&compiled_, text.c_str(), 0, nullptr, 0) == 0; }

 private:
  regex_t compiled_ = {};
};

}  // namespace unspool::profile
