#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace unspool::trace {

// How a user names functions: NAME, GLOB or 0xADDRESS, each perhaps after LIBRARY: or, as in reports,
// LIBRARY+0xADDRESS.
class Pattern {
 public:
  // Throws Failure if it names nothing.
  explicit Pattern(std::string text);

  const std::string& text() const { return text_; }
  const std::string& name() const { return name_; }
  const std::string& library() const { return library_; }
  std::optional<uint64_t> address() const { return address_; }
  bool is_glob() const { return name_.find_first_of("*?[") != std::string::npos; }

  bool looks_in(const std::string& path, bool is_program) const;

  // A symbol has these names: its own, and demangled with or without its parameters and template arguments.
  bool is_name_of(std::string_view symbol) const;
  bool is_glob_for(std::string_view symbol) const;

 private:
  std::string text_;
  std::string library_;
  std::string name_;
  std::string identifier_;  // a part of the name that mangling leaves as it is
  std::optional<uint64_t> address_;
};

// Without parameters, template arguments and ABI tags.
std::string_view bare_name(std::string_view readable);

}  // namespace unspool::trace
