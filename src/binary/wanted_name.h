#pragma once

#include <string>
#include <string_view>

namespace unspool::binary {

// A function's name as a user gives it. A symbol has these names: its own, and demangled with or without its
// parameters and template arguments.
class WantedName {
 public:
  explicit WantedName(std::string name);

  const std::string& text() const { return name_; }

  bool is_name_of(std::string_view symbol) const;
  bool is_glob_for(std::string_view symbol) const;

 private:
  std::string name_;
  std::string identifier_;  // a part of the name that mangling leaves as it is
};

// Without parameters, template arguments and ABI tags.
std::string_view bare_name(std::string_view readable);

}  // namespace unspool::binary
