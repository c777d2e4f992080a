#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace re2 {
class RE2;
}

namespace unspool::profile {

// A regular expression from the user.
class Pattern {
 public:
  // Throws a Failure that names `flag` if the expression is malformed or too large.
  Pattern(std::string_view flag, const std::string& expression);

  bool occurs_in(const std::string& text) const;

 private:
  std::shared_ptr<const re2::RE2> compiled_;
};

}  // namespace unspool::profile
